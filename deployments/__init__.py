"""Work pools, deployments, schedules and automations."""
