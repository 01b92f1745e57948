"""Which model fills each role, and how it is called. Addresses and keys are not settings: see `endpoints`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from subground.errors import SubgroundError
from subground.models.endpoints import find_endpoint
from subground.models.hub import pin
from subground.models.prompts import STANDING
from subground.section import RunOnly, Section
from subground.store import fingerprint

ChatRole = Literal["filter", "values", "names", "judge"]
Dollars = Annotated[float, Field(ge=0)]

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def _server(endpoint: str) -> str:
    return fingerprint(find_endpoint(endpoint).identity)


class Served(Section):
    """A model that a server may run."""

    model: str = ""
    """The model's name as its server knows it (on Azure, the deployment's). Empty for the keyless stand-in."""
    endpoint: str = Field("openai", pattern="^[a-z][a-z0-9_]*$")
    """The name, not the address, of a server that the worker's environment or config file defines."""
    context: int = Field(0, ge=0)
    """Tokens that the model reads at once. 0 takes the price table's figure, or else 4,096."""
    price: Annotated[tuple[Dollars, ...], RunOnly] = Field((), max_length=2)
    """Dollars for a million tokens in, and for a million out, in place of the price table's."""


class Role(Served):
    """The chat model for one role."""

    reply_tokens: int = Field(600, ge=16)
    """The longest reply, reasoning included."""
    temperature: float = Field(0.0, ge=0, le=2)
    """Sampling temperature. It is not sent to a model that reasons."""
    reasoning: Literal["auto", "none", "minimal", "low", "medium", "high"] = "auto"
    """Reasoning effort. `auto` is `none` since gpt-5.1, `low` for gpt-5 and the o-series, and unsent for others."""


class Embeddings(Served):
    """The embedding model."""

    model: str = Field(_MINILM, min_length=1)
    """A sentence-transformers model or folder, or the name that the endpoint knows."""
    endpoint: str = Field("", pattern="^([a-z][a-z0-9_]*)?$")
    """The name, not the address, of the server. Empty runs the model on this machine."""
    revision: str = "main"
    """The revision of a model that runs on this machine."""
    dimensions: int = Field(0, ge=0)
    """Vectors are cut to this width and normalised again. 0 keeps them whole."""


class Delivery(Section):
    """How requests travel and what they may cost. None of this changes a reply."""

    cap: Annotated[Dollars, RunOnly] = 10.0
    """The most dollars that one run may spend, over all its stages and workers."""
    batch: Annotated[bool, RunOnly] = False
    """Send chat requests through the Batch API where the endpoint has one: half the price, within 24 hours."""
    batch_queue_tokens: Annotated[int, RunOnly] = Field(50_000_000, ge=1)
    """Input tokens that the account may have queued. Batches shrink by themselves if it allows fewer."""
    connections: Annotated[int, RunOnly] = Field(64, ge=1, le=1000)
    """The most live requests in flight. Fewer are sent while the server limits the rate."""
    timeout: Annotated[float, RunOnly] = Field(180.0, gt=0)
    """Seconds to wait for one reply."""
    retries: Annotated[int, RunOnly] = Field(8, ge=0, le=30)
    """Further tries after a fault that may pass."""


class Filled(Served):
    """A role's model as a stage takes it."""

    role: Annotated[str, RunOnly]
    delivery: Annotated[Delivery, RunOnly]
    source: str
    """A digest of what shapes the result from outside the settings, such as which server the endpoint is."""
    server: Annotated[str, RunOnly]
    """A digest of the endpoint's address, by which another process can tell that it means the same server."""

    def require_same_server(self) -> None:
        """A worker, or `predict`, must not send text to another server than the one that the run chose."""
        if _server(self.endpoint) != self.server:
            raise SubgroundError(
                f"The endpoint {self.endpoint} has another address here than where {self.setting('model')} was chosen. "
                "Give this process the same --config file and environment."
            )

    def setting(self, name: str) -> str:
        """The full name of one of the role's settings, for a message."""
        return f"models.{self.role}.{name}"


class Chat(Role, Filled):
    def __str__(self) -> str:
        return f"{self.model} ({self.endpoint})"


class Embedder(Embeddings, Filled):
    def __str__(self) -> str:
        where = f"({self.endpoint})" if self.endpoint else f"at {self.revision[:12]}"
        return f"{self.model} {where}" + (f", {self.dimensions} wide" if self.dimensions else "")


class FactFilter(Section):
    """What decides whether a question is fact-driven: a chat model, or a classifier over a local embedder."""

    by: Chat | Embedder

    def __str__(self) -> str:
        if isinstance(self.by, Chat):
            return str(self.by)
        return f"logistic regression on {self.by}, fitted on model-written examples"


class Models(Delivery):
    """The model for each role, and the terms on which they are called."""

    filter: Role = Role()
    """Decides whether a question is fact-driven. Keyless: a small classifier."""
    values: Role = Role()
    """Names the values in stories and comments. Keyless: matching against a catalogue."""
    names: Role = Role()
    """Names clusters of values. Keyless: the most central member."""
    judge: Role = Role()
    """Predicts a redditor's verdict. Keyless: a weighted vote of the retrieved examples."""
    embeddings: Embeddings = Embeddings()
    """Embeds stories and values, for clustering and retrieval."""
    classifier_revision: str = "main"
    """The revision of the embedding model under the keyless filter."""

    def chat(self, role: ChatRole) -> Chat | None:
        """The role's chat model, or None where the keyless stand-in fills it."""
        chosen: Role = getattr(self, role)
        if not chosen.model:
            return None
        standing = [path.read_text(encoding="utf-8") for path in STANDING]
        server = _server(chosen.endpoint)
        return Chat(
            **dict(chosen), role=role, delivery=self._delivery(), source=fingerprint(server, standing), server=server
        )

    def embedder(self) -> Embedder:
        chosen = dict(self.embeddings)
        if self.embeddings.endpoint:
            source = _server(self.embeddings.endpoint)
        else:
            pinned = pin(self.embeddings.model, self.embeddings.revision)
            chosen, source = chosen | {"model": pinned.name, "revision": pinned.revision}, "local"
        return Embedder(**chosen, role="embeddings", delivery=self._delivery(), source=source, server=source)

    def fact_filter(self) -> FactFilter:
        # The classifier's threshold was set for the default embedder, so it does not follow `embeddings`.
        classifier = Models(embeddings=Embeddings(revision=self.classifier_revision))
        return FactFilter(by=self.chat("filter") or classifier.embedder())

    def pinned(self) -> dict[str, str]:
        """The revision settings of the hub models in use, by dotted name, each resolved to a commit."""
        in_use = {"embeddings.revision": self.embedder(), "classifier_revision": self.fact_filter().by}
        return {name: by.revision for name, by in in_use.items() if isinstance(by, Embedder) and not by.endpoint}

    def _delivery(self) -> Delivery:
        return Delivery(**{name: getattr(self, name) for name in Delivery.model_fields})


_HOSTED_EMBEDDINGS = {"model": "text-embedding-3-small", "endpoint": "openai", "dimensions": 256}

PROFILES: dict[str, dict[str, Any]] = {
    "paper": {
        "filter": {"model": "meta-llama/Llama-2-70b-chat-hf", "endpoint": "vllm"},
        "values": {"model": "gpt-4o"},
        "names": {"model": "gpt-4o-mini"},
        "judge": {"model": "gpt-4o"},
        "embeddings": _HOSTED_EMBEDDINGS,
        "batch": True,
    },
    "openai": {
        **{role: {"model": "gpt-6-luna"} for role in ("filter", "values", "names", "judge")},
        "embeddings": _HOSTED_EMBEDDINGS,
    },
}
