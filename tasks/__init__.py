"""Stages as Prefect tasks: the cache, retries, hand-off to work pools, and artifacts."""
