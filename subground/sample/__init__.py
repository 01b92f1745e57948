"""The synthetic sample, and the generators that make it."""
