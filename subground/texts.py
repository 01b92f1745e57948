"""Texts as users pass them."""

from collections.abc import Iterable, Mapping, Set

from subground.errors import SubgroundError

Texts = str | Iterable[str | None]


def as_texts(values: Texts, argument: str) -> list[str]:
    """One string is one text. A missing value (None, or pandas' NaN) is an empty one."""
    if isinstance(values, str):
        values = [values]
    # Iterating over these would give keys, column names, bytes or an arbitrary order.
    if (
        not isinstance(values, Iterable)
        or isinstance(values, Mapping | Set | bytes)
        or hasattr(type(values), "columns")
    ):
        raise SubgroundError(
            f"`{argument}` must be a string, or a list or column of them, not {type(values).__name__}."
        )
    if hasattr(values, "to_pylist"):
        values = values.to_pylist()
    return [_as_text(value, f"{argument}[{index}]") for index, value in enumerate(values)]


def well_formed(text: str) -> str:
    """Half of an emoji, which JSON allows but polars and tokenizers refuse, becomes the replacement character."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _as_text(value: object, where: str) -> str:
    if isinstance(value, str):
        return well_formed(value)
    if value is None or str(value) in ("nan", "<NA>"):
        return ""
    raise SubgroundError(f"`{where}` must be a string or None, not {type(value).__name__}.")
