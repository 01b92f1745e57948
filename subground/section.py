"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class RunOnly:
    """Marks a setting that changes how a stage runs but not its result: `workers: Annotated[int, RunOnly]`.

    Fingerprints leave such settings out.
    """


class Section(BaseModel):
    """A frozen group of settings that refuses unknown keys. The docstring under a field is its help text."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)
