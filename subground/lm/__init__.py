"""Scoring and fine-tuning of causal language models."""
