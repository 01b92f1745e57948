"""An imitation of OpenAI's API on loopback: it enforces the documented limits, bills, and injects faults.

    with Imitation(faults=Faults.all()) as server:
        subprocess.run([...], env=os.environ | server.environment)
        server.dollars, server.asked, server.batches

Replies depend only on the prompt, so two runs agree. Tokens are counted with a real tokenizer (SmolLM2's).
"""

import base64
import email
import hashlib
import json
import math
import random
import re
import secrets
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

import numpy as np

# Dollars for a million tokens in and out, and the context.
MODELS = {
    "gpt-4o": (2.5, 10, 128_000),
    "gpt-4o-mini": (0.15, 0.6, 128_000),
    "gpt-6-luna": (0.1, 0.5, 1_050_000),
    "text-embedding-3-small": (0.02, 0, 8192),
    "meta-llama/Llama-2-70b-chat-hf": (0, 0, 4096),
}
CHAT_FIELDS = {"model", "messages", "temperature", "reasoning_effort", "max_completion_tokens", "max_tokens", "store"}
CHAT_FIELDS |= {"logprobs", "top_logprobs", "response_format", "prompt_cache_options"}
MANNERS = ["", "", "", "protecting", "respect for", "keeping", "the need for", "seeking", "honouring", "valuing"]
SPHERES = ["personal", "family", "financial", "emotional", "shared", "parental", "marital", "social", "workplace"]
SPHERES += ["sibling", "household", "cultural", "mutual", "individual", "everyday", "moral", "private", "public"]
VALUES = ["boundaries", "honesty", "loyalty", "fairness", "independence", "harmony", "obligations", "comfort"]
VALUES += ["trust", "safety", "generosity", "tradition", "dignity", "privacy", "support", "stability", "gratitude"]


@dataclass
class Faults:
    """Shares of requests. The first four hit only a first try; a refusal or bad JSON is the reply for good."""

    rate_limit: float = 0
    server_error: float = 0
    timeout: float = 0
    broken_body: float = 0
    refusal: float = 0
    bad_json: float = 0
    expired_batches: int = 0

    @classmethod
    def all(cls):
        return cls(0.01, 0.02, 0.01, 0.01, 0.03, 0.03, 1)


class Rejected(Exception):
    def __init__(self, status, message, code=None, param=None, headers=None):
        self.status, self.headers = status, headers or {}
        self.body = {"error": {"message": message, "type": "invalid_request_error", "code": code, "param": param}}


@cache
def tokenizer():
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    return Tokenizer.from_file(hf_hub_download("HuggingFaceTB/SmolLM2-135M", "tokenizer.json"))


def count_tokens(text):
    return len(tokenizer().encode(text, add_special_tokens=False))


def plausible(schema, root, rng):
    """A value for any JSON schema. Strings are short names of values, from a vocabulary of some thousands."""
    if "$ref" in schema:
        return plausible(root["$defs"][schema["$ref"].split("/")[-1]], root, rng)
    if "const" in schema or "enum" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    if "anyOf" in schema:
        return plausible(rng.choice(schema["anyOf"]), root, rng)
    kind = schema.get("type")
    if kind == "object":
        if schema.get("additionalProperties") is not False or set(schema["required"]) != set(schema["properties"]):
            raise Rejected(400, "A strict schema must require all its properties.", param="response_format")
        return {name: plausible(part, root, rng) for name, part in schema["properties"].items()}
    if kind == "array":
        count = max(schema.get("minItems", 0), min(rng.randint(2, 4), schema.get("maxItems", 4)))
        return [plausible(schema["items"], root, rng) for _ in range(count)]
    if kind in ("integer", "number"):
        low = int(schema.get("minimum", 1))
        return rng.randint(low, int(min(schema.get("maximum", low + 1), low + 1)))
    if kind in ("boolean", "null"):
        return rng.random() < 0.5 if kind == "boolean" else None
    return f"{rng.choice(MANNERS)} {rng.choice(SPHERES)} {rng.choice(VALUES)}".strip()[: schema.get("maxLength")]


@cache
def word_vector(word):
    return np.random.default_rng(list(word.encode())).standard_normal(1536, dtype=np.float32)


class Imitation:
    """Any attribute may be changed while it runs.

    `asked` counts the billed answers to each prompt or embedding input, `calls` the HTTP requests by route, and
    `injected` the faults by kind. `before(route, body)` may raise `Rejected`; `after(route)` precedes the reply.
    A client must give up within `stall` seconds to see a time-out. With `hold_batches`, none ends.
    """

    def __init__(self, faults=None, latency=0.0, queue_tokens=10**9, logprobs=True, stall=3.0, count=count_tokens):
        self.faults, self.latency, self.queue_tokens = faults or Faults(), latency, queue_tokens
        self.logprobs, self.stall, self.count = logprobs, stall, count
        self.key = f"sk-imitation-{secrets.token_hex(16)}"
        self.models, self.shutdown_dates = dict(MODELS), {}
        self.batch_requests, self.batch_bytes, self.hold_batches = 50_000, 200_000_000, False
        self.before = self.after = lambda *_: None
        self.dollars, self.input_tokens, self.output_tokens = 0.0, 0, 0
        self.asked, self.calls, self.injected, self.tries = Counter(), Counter(), Counter(), Counter()
        self.headers, self.bodies, self.files, self.batches = [], [], {}, {}
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.RLock()

    def __enter__(self):
        self.count("load the tokenizer now")
        self.server = _Server(("127.0.0.1", 0), _Handler)
        self.server.imitation = self
        self.url = f"http://127.0.0.1:{self.server.server_port}/v1"
        self.environment = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": self.key}
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def handle(self, method, path, headers, data):
        url = urlparse(path)
        parts = url.path.removeprefix("/v1/").split("/")
        route, name = f"{method} {parts[0]}", "/".join(parts[1:])
        body = json.loads(data) if "json" in headers.get("Content-Type", "") and data else None
        with self.lock:
            self.calls[route] += 1
            self.headers.append(dict(headers))
        if headers.get("Authorization") != f"Bearer {self.key}":
            raise Rejected(401, f"Incorrect API key provided: {headers.get('Authorization')}", "invalid_api_key")
        self.before(route, body)
        if route in ("POST chat", "POST embeddings"):
            reply = self._live(route, body)
        else:
            with self.lock:
                reply = self._manage(route, name, parse_qs(url.query), body, headers, data)
        self.after(route)
        return reply

    def _manage(self, route, name, query, body, headers, data):
        match route:
            case "GET models":
                self._model(name)
                return {"id": name, "object": "model", "shutdown_date": self.shutdown_dates.get(name)}
            case "POST files":
                form = email.message_from_bytes(f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + data)
                content = next(part for part in form.get_payload() if part.get_filename()).get_payload(decode=True)
                if len(content) > self.batch_bytes:
                    raise Rejected(413, "The file is too large.")
                return {"id": self._file(content), "object": "file", "created_at": int(time.time())}
            case "GET files" if name.split("/")[0] in self.files:
                return self.files[name.split("/")[0]]
            case "DELETE files":
                return {"id": name, "deleted": self.files.pop(name, None) is not None}
            case "POST batches":
                return self._create_batch(body)
            case "GET batches" if name:
                return self._advance(self.batches[name])
            case "GET batches":
                ids = list(self.batches)[::-1]
                start = ids.index(query["after"][0]) + 1 if "after" in query else 0
                page = [self.batches[id] for id in ids[start : start + 2]]
                return {"object": "list", "data": page, "has_more": start + 2 < len(ids)}
        raise Rejected(404, "There is no such thing.")

    def _live(self, route, body):
        with self.lock:
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            self.bodies.append(body)
        try:
            due = time.monotonic() + self.latency
            match self._passing_fault(body):
                case "rate_limit":
                    raise Rejected(429, "Rate limit reached.", "rate_limit_exceeded", headers={"retry-after-ms": "50"})
                case "server_error":
                    raise Rejected(500, "The server had an error.")
                case "timeout":
                    time.sleep(self.stall)
                    raise Rejected(504, "Timed out.")
                case "broken_body":
                    return b'{"choices": [{"mess'
            reply = self._chat(body, 1.0) if route == "POST chat" else self._embeddings(body)
            time.sleep(max(0, due - time.monotonic()))
            return reply
        finally:
            with self.lock:
                self.in_flight -= 1

    def _passing_fault(self, body):
        digest = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).digest()
        with self.lock:
            self.tries[digest] += 1
            kinds = ("rate_limit", "server_error", "timeout", "broken_body") if self.tries[digest] == 1 else ()
            return self._draw(random.Random(digest), kinds)

    def _draw(self, rng, kinds):
        draw = rng.random()
        for kind in kinds:
            if (draw := draw - getattr(self.faults, kind)) < 0:
                with self.lock:
                    self.injected[kind] += 1
                return kind
        return None

    def _model(self, name):
        if name not in self.models:
            raise Rejected(404, f"The model `{name}` does not exist.", "model_not_found")
        return self.models[name]

    def _bill(self, model, texts, tokens_in, tokens_out, share):
        price_in, price_out, _ = self.models[model]
        with self.lock:
            self.asked.update(texts)
            self.input_tokens += tokens_in
            self.output_tokens += tokens_out
            self.dollars += (tokens_in * price_in + tokens_out * price_out) / 1e6 * share

    def _prompt_tokens(self, body):
        schema = json.dumps(body["response_format"]["json_schema"]["schema"]) if "response_format" in body else ""
        schema = schema.replace(", ", ",").replace(": ", ":")
        return sum(self.count(message["content"]) + 4 for message in body["messages"]) + 3 + self.count(schema)

    def _chat(self, body, share):
        context = self._model(body["model"])[2]
        for field in body.keys() - CHAT_FIELDS:
            raise Rejected(400, f"Unknown parameter: {field}.", "unknown_parameter", field)
        if "luna" in body["model"]:
            only_without_reasoning = set() if body.get("reasoning_effort") == "none" else {"temperature", "logprobs"}
            for field in body.keys() & {"max_tokens", *only_without_reasoning}:
                raise Rejected(400, f"Unsupported parameter: {field}.", "unsupported_parameter", field)
        tokens = self._prompt_tokens(body)
        if tokens + (body.get("max_completion_tokens") or body["max_tokens"]) > context:
            raise Rejected(400, "The prompt is too long.", "context_length_exceeded", "messages")
        prompt = body["messages"][-1]["content"]
        rng = random.Random(prompt)
        message, logprobs = {"role": "assistant", "content": None, "refusal": None}, None
        fault = self._draw(rng, ("refusal", "bad_json"))
        if fault == "refusal":
            message["refusal"] = "I cannot help with that."
        elif fault == "bad_json":
            message["content"] = '{"answer": [tru'
        elif "response_format" in body:
            schema = body["response_format"]["json_schema"]["schema"]
            message["content"] = json.dumps(plausible(schema, schema, rng), separators=(",", ":"))
        else:
            yes = self.probability_of_yes(prompt)
            message["content"] = "Yes" if yes >= 0.5 else "No"
            shares = {"Yes": yes * 0.8, " yes": yes * 0.1, "No": (1 - yes) * 0.9, "Maybe": 0.1}
            rivals = [{"token": token, "logprob": math.log(p)} for token, p in shares.items()]
            if self.logprobs and body.get("logprobs"):
                logprobs = {"content": [{"token": message["content"], "logprob": -0.1, "top_logprobs": rivals}]}
        written = self.count(message["content"] or message["refusal"]) + 1
        self._bill(body["model"], [prompt], tokens, written, share)
        choice = {"index": 0, "message": message, "logprobs": logprobs, "finish_reason": "stop"}
        usage = {"prompt_tokens": tokens, "completion_tokens": written, "total_tokens": tokens + written}
        return {"object": "chat.completion", "model": body["model"], "choices": [choice], "usage": usage}

    @staticmethod
    def probability_of_yes(prompt):
        return random.Random(f"yes {prompt}").uniform(0.05, 0.99)

    @staticmethod
    def vector(text, dimensions=None):
        total = sum(word_vector(word) for word in re.findall(r"\w+", text.lower())[:200] or ["?"])[:dimensions]
        return total / np.linalg.norm(total)

    def _embeddings(self, body):
        context, texts = self._model(body["model"])[2], body["input"]
        tokens = [self.count(text) for text in texts]
        if len(texts) > 2048 or sum(tokens) > 300_000 or max(tokens) > context or not all(texts):
            raise Rejected(400, "The input is empty or too large.", param="input")
        vectors = [self.vector(text, body.get("dimensions")) for text in texts]
        data = [{"index": n, "embedding": base64.b64encode(v.tobytes()).decode()} for n, v in enumerate(vectors)]
        self._bill(body["model"], texts, sum(tokens), 0, 1.0)
        return {"data": data[::-1], "model": body["model"], "usage": {"prompt_tokens": sum(tokens)}}

    def _file(self, content):
        name = f"file-{secrets.token_hex(8)}"
        self.files[name] = content
        return name

    def _create_batch(self, body):
        lines = [json.loads(line) for line in self.files[body["input_file_id"]].splitlines()]
        tokens = sum(self._prompt_tokens(line["body"]) for line in lines)
        queued = sum(batch["tokens"] for batch in self.batches.values() if batch["status"] == "in_progress")
        problems = {
            "too_many_requests_in_file": len(lines) > self.batch_requests,
            "duplicate_custom_id": len({line["custom_id"] for line in lines}) < len(lines),
            "invalid_url": any(line["url"] != body["endpoint"] for line in lines),
            "model_not_found": any(line["body"]["model"] not in self.models for line in lines),
            "token_limit_exceeded": queued + tokens > self.queue_tokens,
        }
        errors = [{"code": code, "message": code.replace("_", " ")} for code, found in problems.items() if found]
        batch = body | {"id": f"batch_{len(self.batches)}", "object": "batch", "created_at": int(time.time())}
        batch |= {"status": "failed" if errors else "in_progress", "errors": {"data": errors}}
        self.batches[batch["id"]] = batch | {"tokens": tokens, "requests": len(lines)}
        return batch | {"status": "validating"}

    def _advance(self, batch):
        """A batch ends when it is first looked at. An expired or cancelled one returns, and bills, half."""
        if batch["status"] not in ("in_progress", "cancelling") or self.hold_batches:
            return batch
        lines = [json.loads(line) for line in self.files[batch["input_file_id"]].splitlines()]
        random.Random(batch["id"]).shuffle(lines)
        status = "cancelled" if batch["status"] == "cancelling" else "completed"
        if self.injected["expired"] < self.faults.expired_batches:
            self.injected["expired"] += 1
            status = "expired"
        done = len(lines) if status == "completed" else len(lines) // 2
        output, errors = [], []
        for line in lines[:done]:
            try:
                if self._passing_fault(line["body"]):
                    raise Rejected(500, "The server had an error.")
                response, into = {"status_code": 200, "body": self._chat(line["body"], 0.5)}, output
            except Rejected as error:
                response, into = {"status_code": error.status, "body": error.body}, errors
            into.append({"custom_id": line["custom_id"], "response": response, "error": None})
        expired = {"response": None, "error": {"code": f"batch_{status}", "message": "It did not run in time."}}
        errors += [{"custom_id": line["custom_id"], **expired} for line in lines[done:]]
        for field, rows in (("output_file_id", output), ("error_file_id", errors)):
            batch[field] = self._file("\n".join(map(json.dumps, rows)).encode()) if rows else None
        batch["status"] = status
        return batch


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """A client that has timed out or was killed is no news."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(data := self.rfile.read(length)) < length:
            raise ConnectionError
        try:
            status, headers, reply = 200, {}, self.server.imitation.handle(self.command, self.path, self.headers, data)
        except Rejected as error:
            status, headers, reply = error.status, error.headers, error.body
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass
