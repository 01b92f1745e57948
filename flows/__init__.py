"""The DAGs. `pipeline` holds the Prefect flows; the other modules work with any `Runner`."""
