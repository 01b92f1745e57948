"""Asking a chat model. Every role comes through here, so each request is stored, priced and capped alike."""

import json
import re
from collections.abc import Callable, Sequence
from random import Random
from statistics import fmean
from typing import Any, TypeVar

import polars as pl
from pydantic import BaseModel

from subground.errors import SubgroundError
from subground.models.endpoints import find_endpoint
from subground.models.order import Json, Request
from subground.models.placeholders import placeholder
from subground.models.prices import context_tokens
from subground.models.prompts import AS_JSON, SET_APART, YES_OR_NO, Prompt
from subground.models.purchase import buy
from subground.models.replies import Reply, Schema, read_json, read_yes_or_no, unanswered
from subground.models.settings import Chat
from subground.models.tokens import Tokens, likely_tokens, most_tokens
from subground.store import Attempt
from subground.texts import well_formed

__all__ = ["ChatService", "Reply", "ask", "ask_yes_no", "unanswered"]

T = TypeVar("T")

_YES_OR_NO_TOKENS = 8
_FRAME_TOKENS = Tokens(input=11, output=1)  # what a server adds around two messages and a reply
_MOST_FRAME_TOKENS = 64
_LEAST_REASONING = {r"gpt-(5\.\d|[6-9])": "none", r"gpt-5(?!-chat)|o\d": "low"}
_CHARGES_FOR_CACHE_WRITES = re.compile(r"gpt-(5\.[6-9]|[6-9])")


def ask(attempt: Attempt, chat: Chat, prompts: Sequence[Prompt], schema: type[Schema]) -> list[Reply[Schema]]:
    """A reply that fits `schema` for each prompt. Pass all of a stage's prompts at once."""
    return _ask(attempt, ChatService(chat, schema), prompts, lambda text, _: read_json(text, schema))


def ask_yes_no(attempt: Attempt, chat: Chat, prompts: Sequence[Prompt]) -> list[Reply[float]]:
    """The probability of yes for each prompt. It is 1 or 0 from a server that gives no logprobs."""
    return _ask(attempt, ChatService(chat, None), prompts, read_yes_or_no)


def _ask(
    attempt: Attempt, service: "ChatService", prompts: Sequence[Prompt], read: Callable[[str, str | None], T | None]
) -> list[Reply[T]]:
    texts = [prompt.render() for prompt in prompts]
    too_long = [index for index, text in enumerate(texts) if most_tokens(text) > service.room]
    for index in too_long:
        texts[index] = service.cut(prompts[index])
    attempt.metrics["prompts_cut"] = attempt.metrics.get("prompts_cut", 0) + len(too_long)
    rows = pl.DataFrame({"prompt": texts}, schema={"prompt": pl.String})
    batch = service.target.delivery.batch and service.endpoint.full_api
    stored = buy(attempt, service, rows, kind="replies", batch=batch)

    def reply(text: str | None, refused: bool, logprobs: str | None) -> Reply[T]:
        if text is None or refused:
            return Reply("refused" if refused else "failed")
        value = read(text, logprobs)
        return Reply("unreadable") if value is None else Reply("answered", value)

    return [reply(*row) for row in stored.select("text", "refused", "logprobs").iter_rows()]


class ChatService:
    """Requests to one model for one form of reply: an object that fits `schema`, or without one, yes or no."""

    path = "/chat/completions"
    columns = pl.Schema(
        {"text": pl.String, "refused": pl.Boolean, "logprobs": pl.String, "tokens": pl.Int32, "served_by": pl.String}
    )

    def __init__(self, chat: Chat, schema: type[BaseModel] | None) -> None:
        self.target, self.schema, self.endpoint = chat, schema, find_endpoint(chat.endpoint)
        self.refusal: Json | None = {"choices": [{"finish_reason": "content_filter", "message": {}}]}
        self.form = schema.model_json_schema() if schema else None
        form_text = json.dumps(self.form, separators=(",", ":")) if schema else ""
        standing = [SET_APART, AS_JSON if schema else YES_OR_NO]
        shown = "" if self.endpoint.full_api else form_text
        self.instructions = "\n".join(Prompt(template, schema=shown).render() for template in standing)
        self.overhead = self.instructions + (form_text if self.endpoint.full_api else "")

        effort: str | None = chat.reasoning
        if effort == "auto":
            effort = next((least for names, least in _LEAST_REASONING.items() if re.match(names, chat.model)), None)
        self.reasons = effort not in (None, "none")
        self.limit = chat.reply_tokens if schema or self.reasons else _YES_OR_NO_TOKENS
        # Servers have sampling defaults of their own, and reasoning models take no temperature.
        self.generation: Json = {"model": chat.model} | ({} if self.reasons else {"temperature": chat.temperature})
        if effort:
            self.generation["reasoning_effort"] = effort
        self.recipe: object = (self.endpoint.identity, self.generation, self.limit, self.instructions, self.form)
        self.room = context_tokens(chat, self.endpoint) - self.limit - most_tokens(self.overhead) - _MOST_FRAME_TOKENS

    def cut(self, prompt: Prompt) -> str:
        if (text := prompt.cut_to(self.room)) is None:
            raise SubgroundError(
                f"The prompt {prompt.template.name} does not fit {self.target.model}'s context, even with its texts "
                f"cut. Raise {self.target.setting('context')} or lower {self.target.setting('reply_tokens')}."
            )
        return text

    def requests(self, rows: pl.DataFrame, stored: pl.DataFrame) -> list[Request]:
        options, system = self._options(), {"role": "system", "content": self.instructions}
        usual: Any = stored["tokens"].mean()
        if usual is None:
            made_up = fmean(likely_tokens(self._made_up(bytes(seed))) for seed in range(100))
            usual = self.limit / 2 if self.reasons else made_up + _FRAME_TOKENS.output
        likely = likely_tokens(self.overhead) + _FRAME_TOKENS.input
        most = most_tokens(self.overhead) + _MOST_FRAME_TOKENS
        return [
            Request(
                keys=[key],
                body=options | {"messages": [system, {"role": "user", "content": text}]},
                likely=Tokens(likely + likely_tokens(text), round(usual)),
                most=Tokens(most + most_tokens(text), self.limit),
            )
            for key, text in rows.select("key", "prompt").iter_rows()
        ]

    def read(self, reply: Json) -> list[tuple[Any, ...]]:
        """The reply is stored as it was written, so that a better reader needs no new request."""
        choice = reply["choices"][0]
        message, places = choice["message"], (choice.get("logprobs") or {}).get("content") or []
        logprobs = [
            (place["token"], [(rival["token"], rival["logprob"]) for rival in place.get("top_logprobs") or []])
            for place in places
        ]
        refused = bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter"
        text = well_formed(message.get("refusal") or message.get("content") or "")
        tokens = (reply.get("usage") or {}).get("completion_tokens")
        return [(text, refused, json.dumps(logprobs) if logprobs else None, tokens, reply.get("model"))]

    def pretend(self, request: Request) -> Json:
        return {"choices": [{"message": {"content": self._made_up(request.keys[0])}}]}

    def _made_up(self, seed: bytes) -> str:
        random = Random(seed)
        if self.form is None:
            return random.choice(("Yes", "No"))
        return json.dumps(placeholder(self.form, self.form.get("$defs", {}), random), separators=(",", ":"))

    def _options(self) -> Json:
        options = dict(self.generation)
        if self.endpoint.full_api:
            options |= {"max_completion_tokens": self.limit, "store": False}
            if _CHARGES_FOR_CACHE_WRITES.match(self.target.model):  # and no two prompts share a long beginning
                options["prompt_cache_options"] = {"mode": "explicit"}
        else:
            options["max_tokens"] = self.limit
        if self.schema:
            from openai import pydantic_function_tool

            strict = pydantic_function_tool(self.schema)["function"]["parameters"]
            json_schema = {"name": "reply", "strict": True, "schema": strict}
            options["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        elif not self.reasons:
            options |= {"logprobs": True, "top_logprobs": 5}
        return options
