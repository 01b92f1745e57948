"""The flows' parameters, as the dashboard's forms show and check them."""

from typing import Annotated

from pydantic import Field

from subground.settings import Profile
from subground.solar.settings import METHODS

# A worker runs each flow in a temporary folder, so a relative path would lose what was written there.
_LOCATION = r"^(/|~/|s3://)"

StoreUrl = Annotated[
    str, Field(pattern=_LOCATION, description="The store: an absolute path on the workers, or s3://bucket/prefix.")
]
Folder = Annotated[
    str,
    Field(pattern=_LOCATION, description="The folder that dumps arrive in: an absolute path, or s3://bucket/prefix."),
]
Dumps = Annotated[
    tuple[Annotated[str, Field(pattern=_LOCATION)], ...],
    Field(description="Dump files, folders or globs: absolute paths on the workers, or s3:// URLs."),
]
ProfileName = Annotated[
    Profile,
    Field(description="The models to use. local needs no key; paper and openai call a hosted model, up to the cap."),
]
Overrides = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[^=]+=")], ...],
    Field(description="Changes to the profile, each as key=value; `subground settings` lists them. No API keys."),
]
Subreddits = Annotated[
    tuple[Annotated[str, Field(pattern=r"^(/?r/)?[\w.-]+$")], ...],
    Field(description="Subreddits, in any case. Leave empty for the default choice."),
]
Redditors = Annotated[
    int, Field(ge=0, description="How many of the busiest redditors to study. 0 keeps the profile's number.")
]
Methods = Annotated[
    tuple[Annotated[str, Field(json_schema_extra={"enum": list(METHODS)})], ...],
    Field(description="The methods to compare. Leave empty for the profile's."),
]
QuietMinutes = Annotated[
    float, Field(ge=0, description="A file counts as arrived once it has not changed for this many minutes.")
]
Redditor = Annotated[str, Field(min_length=1, description="A studied redditor, as the report calls them: Redditor 1.")]
Story = Annotated[str, Field(min_length=1, description="The situation to judge: its title, then what happened.")]
