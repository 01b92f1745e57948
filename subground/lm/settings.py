"""Settings for scoring and fine-tuning. Importing this module does not load torch."""

from typing import Annotated, Literal

from pydantic import Field

from subground.section import RunOnly, Section

Dtype = Literal["auto", "float32", "bfloat16"]

SCORING_VERSION = 1
"""Part of every cached score's key. Raise it with any change to which tokens are scored, or after what."""


class Recipe(Section):
    """Fine-tuning: AdamW, a learning rate that falls linearly to zero, and gradients clipped to norm 1."""

    learning_rate: float = Field(default=2e-5, gt=0, le=1)
    """The learning rate of the first step. LoRA usually wants about ten times as much."""
    batch_size: int = Field(default=6, ge=1)
    """Texts in one step."""
    max_tokens: int = Field(default=128, ge=2)
    """A training text is cut to this many tokens, counting the start and end tokens."""
    epochs: int = Field(default=1, ge=1)
    """Passes over the training texts."""
    lora_rank: int = Field(default=0, ge=0)
    """0 trains every weight. More trains LoRA adapters of that rank, and merges them into the saved model."""
    dtype: Dtype = "auto"
    """The arithmetic of the forward and backward passes. Updates are always added up, and saved, in float32."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the order of the texts and the adapters' first values."""
    checkpoint_seconds: Annotated[float, RunOnly] = Field(default=600, ge=0)
    """Training time between checkpoints."""
