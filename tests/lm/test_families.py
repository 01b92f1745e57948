"""Every kind of model gets the right numbers, on the fast path or off it."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from benchmarks.scoring_inputs import synthetic
from subground.errors import SubgroundError
from subground.lm import attention
from subground.lm.forward import Packed, Padded
from subground.lm.scorer import Scorer
from subground.lm.verification import PACKABLE
from tests.lm.tiny import change_config, reference, write_tiny

TEXTS = ["a", "👍🏽", *synthetic(5, 15, seed=6), "really good " * 45]
CONTEXTS = [None, "Why is that?"] * 4
ROPE = {"rope_theta": 10000.0, "factor": 4.0, "original_max_position_embeddings": 64}

FAST = {family: (family, {}) for family in PACKABLE} | {
    "gpt_neox": ("gpt_neox", {"num_key_value_heads": 4}),
    "llama with biases and GELU": ("llama", {"attention_bias": True, "mlp_bias": True, "hidden_act": "gelu"}),
    "yarn": ("llama", {"rope_parameters": {"rope_type": "yarn", **ROPE}}),
    "llama3": (
        "llama",
        {"rope_parameters": {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **ROPE}},
    ),
    "scaled by layer": ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
}
SLOW = {
    "sliding window": ("mistral", {"sliding_window": 40}),
    "ALiBi": ("bloom", {}),
    "soft caps": ("gemma2", {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0}),
    "scaled logits": ("granite", {"logits_scaling": 3.0}),
    "recurrent": ("mamba", {}),
    "experts": ("mixtral", {"num_local_experts": 4}),
    "positions scaled by length": (
        "llama",
        {"rope_parameters": {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, **ROPE}},
    ),
}


@pytest.mark.parametrize("name", FAST | SLOW)
def test_each_kind_of_model_matches_its_own_unbatched_forward_pass(name, tmp_path):
    family, changes = (FAST | SLOW)[name]
    expected = reference(write_tiny(tmp_path, family, torch.bfloat16, **changes), TEXTS, CONTEXTS)
    exact, rounded = Scorer(tmp_path, "float32"), Scorer(tmp_path, "bfloat16")
    assert type(exact.forward) is type(rounded.forward) is (Packed if name in FAST else Padded)
    assert_allclose(np.log(exact.perplexity(TEXTS, CONTEXTS)), expected, atol=1e-4)
    assert np.abs(np.log(rounded.perplexity(TEXTS, CONTEXTS)) - expected).mean() < 0.02


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_fast_path_that_is_wrong_on_this_device_is_not_used(llama, monkeypatch, caplog, dtype):
    monkeypatch.setattr(attention.BlockLayout, "attend", lambda _, query, *rest: query)
    actual = Scorer(llama, dtype, device="cpu").perplexity(TEXTS, CONTEXTS)
    assert "runs the slow way" in caplog.text
    assert np.abs(np.log(actual) - reference(llama, TEXTS, CONTEXTS)).mean() < 0.02


@pytest.mark.parametrize(("family", "reason"), [("bert", "later tokens change"), ("bart", "it has an encoder")])
def test_a_model_that_sees_ahead_is_refused(tmp_path, family, reason):
    write_tiny(tmp_path, family, decoder_layers=1, decoder_ffn_dim=8)
    change_config(tmp_path, is_encoder_decoder=family == "bart")
    with pytest.raises(SubgroundError, match=f"not a causal language model: {reason}"):
        Scorer(tmp_path)
