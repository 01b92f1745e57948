"""The subreddits that the studies read, and how a subreddit's name is spelt in the store."""

import re

from subground.errors import SubgroundError

CATEGORIES: dict[str, tuple[str, ...]] = {
    "profession": ("askhistorians", "askacademia", "askengineers", "askculinary", "askphotography"),
    "identity": ("askmen", "askwomen", "askmenover30", "askwomenover30", "askoldpeople"),
    "geographic": ("askuk", "asknyc", "askfrance", "asksingapore", "askargentina"),
}
TRAINING = "askreddit"
VERDICTS = "amitheasshole"
STUDIED = tuple(sorted((TRAINING, VERDICTS, *(name for names in CATEGORIES.values() for name in names))))

# The earliest subreddits have dots and colons in their names, as in r/reddit.com.
_NAME = re.compile(r"(?:(?:https?://(?:\w+\.)?reddit\.com)?/?r/)?([a-z0-9][a-z0-9_.:-]{0,63})/?")


def canonical(name: str) -> str:
    """`r/AskUK`, `/r/askuk/` and `AskUK` are all `askuk`."""
    found = _NAME.fullmatch(name.strip().lower())
    if not found:
        raise SubgroundError(f"{name!r} is not the name of a subreddit. Give one name at a time, such as r/AskUK.")
    return found[1]
