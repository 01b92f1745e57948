"""Tiny models with random weights, and the unbatched reference that they are checked against."""

import json
import re

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from benchmarks.random_models import write_random_model

SHAPE = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "intermediate_size": 48,
    "max_position_embeddings": 256,
    # Weights this large make a prediction depend strongly on what precedes it, so that a leak shows.
    "initializer_range": 0.3,
}
GPT2_SHAPE = {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 256, "initializer_range": 0.3}


def write_tiny(folder, family, dtype=torch.float32, **changes):
    shape = GPT2_SHAPE if family == "gpt2" else SHAPE
    write_random_model(folder, AutoConfig.for_model(family, **shape | changes), dtype, vocabulary=320)
    return folder


def change_config(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


def reference(model, texts, contexts=None, size=None):
    """Log-perplexities from transformers alone, one text at a time, in float32."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32, attn_implementation="eager").eval()
    results = []
    for text, context in zip(texts, contexts or [None] * len(texts), strict=True):
        given, scored = (
            tokenizer.encode(part, add_special_tokens=False, split_special_tokens=True, verbose=False)
            for part in (re.sub(r"(\S)\Z", "\\1\n", context or ""), text)
        )
        tokens, losses = given + scored, []
        while len(losses) < len(scored):
            done = len(given) + len(losses)
            end = len(tokens) if size is None else min(len(tokens), max(size, done + size // 2))
            window = torch.tensor([tokenizer.bos_token_id, *tokens[:end][-(size or end) :]])
            with torch.no_grad():
                log_probabilities = network(window[None, :-1], use_cache=False).logits[0].double().log_softmax(-1)
            losses += (-log_probabilities[range(len(window) - 1), window[1:]])[done - end :].tolist()
        results.append(np.mean(losses) if losses else np.nan)
    return np.array(results)
