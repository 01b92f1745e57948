"""Prompts: a template file's instructions, with other people's text set apart from them."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from subground.models.tokens import most_tokens

TEMPLATES = Path(__file__).parent / "templates"
YES_OR_NO = TEMPLATES / "yes_or_no.jinja"
AS_JSON = TEMPLATES / "as_json.jinja"
SET_APART = TEMPLATES / "set_apart.jinja"
STANDING = (SET_APART, YES_OR_NO, AS_JSON)

_SHORTEST_CUT = 40


class Prompt:
    """Each string that the template prints is escaped and put between <text> tags, unless it is marked `| safe`."""

    def __init__(self, template: Path, **values: object) -> None:
        self.template = template
        self.values = values

    def render(self, longest: int | None = None) -> str:
        """The prompt, with each text that is set apart cut to `longest` characters."""
        return _template(self.template).render(self.values, _longest=longest).strip()

    def cut_to(self, tokens: int) -> str | None:
        """The prompt within `tokens`, with the longest texts cut first. None if the instructions alone are too long."""
        longest = longest_within(tokens, self.render, len(self.render()))
        return self.render(longest) if longest >= _SHORTEST_CUT else None


def longest_within(tokens: int, text_at: Callable[[int], str], limit: int) -> int:
    """The greatest length up to `limit` at which `text_at(length)` is within `tokens`; -1 if there is none."""
    return bisect_right(range(limit + 1), tokens, key=lambda length: most_tokens(text_at(length))) - 1


@pass_context
def _set_apart(context: Context, value: object) -> object:
    if isinstance(value, Markup | int | float):
        return value
    text, longest = "" if value is None else str(value), context["_longest"]
    if longest is not None and len(text) > longest:
        text = f"{text[:longest]} [cut]"
    # With no "<", a text can neither close its tag nor spell a chat template's special token.
    return f"<text>{text.replace('<', '&lt;')}</text>"


@cache
def _template(path: Path) -> Template:
    environment = Environment(undefined=StrictUndefined, finalize=_set_apart, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(path.read_text(encoding="utf-8"))
