"""The synthetic sample that `subground demo` studies, and the seeded generators that make it."""

from pathlib import Path

FOLDER = Path(__file__).with_name("dumps")
"""The shipped dump files. `python -m subground.sample` remakes them."""
