"""subground beside its peers, in one run on one machine."""

import os

# subground.lm shrinks these caches for the whole process. The peers must keep torch's own sizes.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "1024")
