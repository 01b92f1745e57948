"""SolAr: the values that a redditor trades off, and the verdicts that follow."""
