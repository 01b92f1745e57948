"""Hugging Face models, pinned to one revision so that a fingerprint can name their weights."""

import re
from pathlib import Path

from subground.errors import SubgroundError
from subground.section import Section
from subground.store import fingerprint
from subground.store.digests import folder_digests


class Pinned(Section):
    """A model on the hub at one commit, or a folder with one content. Pass both fields to `from_pretrained`."""

    name: str
    """A model's name on Hugging Face, or a folder."""
    revision: str
    """Its commit, tag or branch."""

    def __str__(self) -> str:
        return f"{self.name} at {self.revision[:12]}"


def pin(name: str, revision: str = "main") -> Pinned:
    """Resolve a model's revision without loading it. One that is on this machine already needs no network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return Pinned(name=str(folder.absolute()), revision=fingerprint(folder_digests(folder)))
    if re.fullmatch("[0-9a-f]{40}", revision):
        return Pinned(name=name, revision=revision)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(config, str):
            config = hf_hub_download(name, "config.json", revision=revision)
    except (OSError, ValueError) as error:
        raise SubgroundError(
            f"Cannot get the model {name} from Hugging Face ({type(error).__name__}). "
            "Check its name, the network and, for a gated model, HF_TOKEN."
        ) from None
    return Pinned(name=name, revision=Path(config).parent.name)
