"""Dumps in, posts and comments out."""
