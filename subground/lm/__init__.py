"""Scoring and fine-tuning of causal language models."""

import os

# oneDNN, and torch's layer over it, keep a kernel for each shape of product. Unpadded batches bring new shapes at every
# step, and with room for the default 1,024 that takes most of a gigabyte. Both read these before their first product.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "256")
