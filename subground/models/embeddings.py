"""Embeddings, from a model on this machine or from a server."""

import base64
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from subground.models.endpoints import find_endpoint
from subground.models.order import Json, Request
from subground.models.placeholders import placeholder_vector
from subground.models.prices import context_tokens
from subground.models.prompts import longest_within
from subground.models.purchase import buy
from subground.models.rehearsal import Rehearsal
from subground.models.settings import Embedder
from subground.models.tokens import Tokens, likely_tokens, most_tokens
from subground.store import Attempt, RowCache

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

Vectors = NDArray[np.float32]

_KIND = "embeddings"
_CHUNK_ROWS = 2048
# Well inside the API's 2,048 inputs and 300,000 tokens, so that a retry is cheap and a rate limit admits one.
_REQUEST_INPUTS, _REQUEST_TOKENS = 512, 30_000
_PLACEHOLDER_WIDTH = 256


def embed(attempt: Attempt, embedder: Embedder, texts: Iterable[str]) -> Vectors:
    """A unit vector for each text, shape (texts, width). Only texts that the store has not seen reach the model."""
    texts = list(texts)
    if not texts:
        return np.zeros((0, embedder.dimensions), np.float32)
    if embedder.endpoint:
        service = EmbeddingService(embedder)
        if isinstance(attempt.store, Rehearsal):
            service.match_width(RowCache(attempt.store, _KIND, service.recipe).sample())
        stored = buy(attempt, service, pl.DataFrame({"text": [service.fit(text) for text in texts]}), kind=_KIND)
    else:

        def compute(rows: pl.DataFrame) -> pl.DataFrame:
            return pl.DataFrame({"vector": [vector.tobytes() for vector in encode(embedder, rows["text"].to_list())]})

        cache = RowCache(attempt.store, _KIND, (embedder.model, embedder.revision, "float32"))
        rows = pl.DataFrame({"text": texts})
        stored = cache.fill(attempt, rows, compute, label=f"embeddings: {embedder.model}", chunk_rows=_CHUNK_ROWS)
    vectors = np.frombuffer(b"".join(stored["vector"].to_list()), np.float32).reshape(len(texts), -1)
    vectors = vectors[:, : embedder.dimensions or None]
    unit: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return unit


def encode(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    """Unit vectors from a model on this machine, with no store."""
    model = _load(embedder.model, embedder.revision)
    vectors = model.encode(list(texts), batch_size=16, normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, np.float32)


@lru_cache(maxsize=1)
def _load(name: str, revision: str) -> "SentenceTransformer":
    import torch
    from sentence_transformers import SentenceTransformer

    from subground.lm.fusion import fuse_for_cpu
    from subground.lm.loading import explained

    with explained(name, "an embedding model"):
        model: SentenceTransformer = SentenceTransformer(name, revision=revision, model_kwargs={"dtype": "float32"})
    # Nearly twice as fast on x86. Other families may read their layers' weights, which this takes away.
    if model.device.type == "cpu" and getattr(model.transformers_model, "base_model_prefix", "") == "bert":
        fuse_for_cpu(model, torch.float32)
    return model


class EmbeddingService:
    """Requests to a served embedding model."""

    path = "/embeddings"
    columns = pl.Schema({"vector": pl.Binary})

    def __init__(self, embedder: Embedder) -> None:
        self.target, self.endpoint = embedder, find_endpoint(embedder.endpoint)
        self.refusal: Json | None = None
        self.options: Json = {"model": embedder.model}
        if embedder.dimensions and self.endpoint.full_api:
            self.options["dimensions"] = embedder.dimensions
        self.recipe: object = (self.endpoint.identity, self.options)
        self.room = context_tokens(embedder, self.endpoint) - 2  # for the marks at a text's two ends
        self.width = embedder.dimensions or _PLACEHOLDER_WIDTH

    def fit(self, text: str) -> str:
        """The text as the API takes it: not empty, and not too long."""
        if most_tokens(text) > self.room:
            return text[: longest_within(self.room, lambda length: text[:length], len(text))]
        return text or " "

    def match_width(self, stored: pl.DataFrame) -> None:
        """Placeholders must be as wide as the store's real vectors, which any later stage may set beside them."""
        if stored.height:
            self.width = len(stored["vector"][0]) // 4

    def requests(self, rows: pl.DataFrame, stored: pl.DataFrame) -> list[Request]:
        groups: list[list[tuple[bytes, str]]] = []
        tokens = _REQUEST_TOKENS
        for key, text in rows.select("key", "text").iter_rows():
            if (tokens := tokens + most_tokens(text)) > _REQUEST_TOKENS or len(groups[-1]) == _REQUEST_INPUTS:
                groups.append([])
                tokens = most_tokens(text)
            groups[-1].append((key, text))
        return [self._request(*zip(*group, strict=True)) for group in groups]

    def read(self, reply: Json) -> list[tuple[Any, ...]]:
        """Not every server honours `encoding_format`, or keeps the inputs' order."""
        vectors = [item["embedding"] for item in sorted(reply["data"], key=lambda item: item["index"])]
        return [
            (base64.b64decode(vector) if isinstance(vector, str) else np.array(vector, np.float32).tobytes(),)
            for vector in vectors
        ]

    def pretend(self, request: Request) -> Json:
        vectors = [placeholder_vector(text, self.width) for text in request.body["input"]]
        return {"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]}

    def _request(self, keys: Sequence[bytes], texts: Sequence[str]) -> Request:
        return Request(
            keys=keys,
            body=self.options | {"input": list(texts), "encoding_format": "base64"},
            likely=Tokens(sum(map(likely_tokens, texts)), 0),
            most=Tokens(sum(map(most_tokens, texts)), 0),
        )
