"""Models and tokenizers, from the Hugging Face hub or a folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils.logging import set_tqdm_hook

from subground.errors import SubgroundError, is_passing

_WINDOW_IF_UNSTATED = 2048


class Source:
    """A causal language model, by its name on the hub or its folder."""

    def __init__(self, name: str | os.PathLike[str], revision: str | None = None) -> None:
        if not isinstance(name, str | os.PathLike):
            raise SubgroundError(f"Give a model's folder or its name on Hugging Face, not {type(name).__name__}.")
        folder = Path(name).expanduser()
        if not folder.is_dir() and (
            isinstance(name, os.PathLike) or name.startswith((".", "~")) or folder.is_absolute()
        ):
            raise SubgroundError(f"There is no folder {name}. Give a model's folder, or its name on Hugging Face.")
        self.name = str(folder if folder.is_dir() else name)
        self.revision = revision

    @cached_property
    def config(self) -> Any:
        with explained(self.name):
            config = AutoConfig.from_pretrained(self.name, revision=self.revision, trust_remote_code=False)
        if config.is_encoder_decoder:
            raise self.not_causal("it has an encoder")
        if getattr(config, "quantization_config", None):
            raise SubgroundError(f"{self.name} is quantised, which changes its perplexities. Use the original model.")
        return config

    @cached_property
    def tokenizer(self) -> Any:
        config = self.config
        with explained(self.name):
            tokenizer = AutoTokenizer.from_pretrained(
                self.name, revision=self.revision, config=config, trust_remote_code=False
            )
        if not tokenizer.encode("a", add_special_tokens=False):
            raise SubgroundError(f"The model {self.name} has no tokenizer files. Save its tokenizer beside it.")
        return tokenizer

    @cached_property
    def start_token(self) -> int:
        """The token that the model saw before each text in training: BOS, or EOS for a model that has none."""
        stated = getattr(self.config.get_text_config(), "bos_token_id", None)
        for token in (self.tokenizer.bos_token_id, stated, self.tokenizer.eos_token_id):
            if token is not None:
                return int(token)
        raise self.not_causal("it has neither a start nor an end token")

    @property
    def window(self) -> int:
        """The most tokens that the model can read at once."""
        config = self.config.get_text_config()
        stated = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
        return int(stated) if stated and stated > 0 else _WINDOW_IF_UNSTATED

    def encode(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        """Each text's own tokens. None is added, and a text that spells a special token stays text."""
        distinct = list(dict.fromkeys(texts))
        if not distinct:
            return []
        encoded = self.tokenizer(
            distinct, add_special_tokens=False, split_special_tokens=True, return_attention_mask=False, verbose=False
        )
        tokens = dict(zip(distinct, map(tuple, encoded["input_ids"]), strict=True))
        return [tokens[text] for text in texts]

    def save(self, model: Any, folder: Path) -> None:
        """Write `model`, a descendant of this one, as a flat folder."""
        with _no_progress_bars():
            model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder, save_jinja_files=False)

    def not_causal(self, reason: str) -> SubgroundError:
        return SubgroundError(f"{self.name} is not a causal language model: {reason}. Use one such as Llama or GPT-2.")

    def load(self, dtype: torch.dtype | str) -> Any:
        """The model on the CPU, with dropout off. "auto" is the dtype of its files."""
        # Attention with a cap on its scores is exact only in transformers' eager implementation.
        capped = getattr(self.config.get_text_config(), "attn_logit_softcapping", None)
        with explained(self.name):
            loaded: Any = AutoModelForCausalLM.from_pretrained(
                self.name,
                revision=self.revision,
                dtype=dtype,
                attn_implementation="eager" if capped else None,
                trust_remote_code=False,
                output_loading_info=True,
            )
        model, report = loaded
        if report["missing_keys"]:
            raise self.not_causal(f"its files lack {min(report['missing_keys'])}, which would be random")
        return model.eval()


@contextmanager
def explained(name: str, kind: str = "a causal language model") -> Iterator[None]:
    """Load within this block, for one line when it fails and no progress bar of transformers' own."""
    try:
        with _no_progress_bars():
            yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        if is_passing(error):
            raise
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise SubgroundError(
            f"Cannot load {name} as {kind} ({cause}). "
            "Check its name or folder, the network and, for a gated model, HF_TOKEN."
        ) from None


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    previous = set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(previous)
