import shutil

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer

from benchmarks.scoring_inputs import synthetic
from subground.errors import SubgroundError
from subground.lm import devices
from subground.lm.forward import Packed
from subground.lm.scorer import Scorer
from tests.lm.tiny import change_config, reference

TEXTS = ["", "a", "👍🏽🎉", " ", "the </s> and <s> <|endoftext|>", "a", *synthetic(14, 25, seed=5), "really " * 700]
CONTEXTS = (["Why is that?", None, "What was the time? " * 6, "Why is that?", "people " * 400, "", "?"] * 3)[
    : len(TEXTS)
]


@pytest.fixture(scope="module")
def scorer(llama):
    return Scorer(llama, "float32")


@pytest.mark.parametrize("contexts", [None, CONTEXTS], ids=["alone", "after questions"])
def test_scores_match_the_unbatched_reference_whatever_the_batch_and_order(tiny, contexts):
    expected, scorer = reference(tiny, TEXTS, contexts, size=256), Scorer(tiny, "float32")
    assert isinstance(scorer.forward, Packed)
    for scorer.batch_tokens in (1, 100, 5000):
        order = np.random.default_rng(scorer.batch_tokens).permutation(len(TEXTS))
        actual = scorer.perplexity([TEXTS[i] for i in order], contexts and [contexts[i] for i in order])
        assert_allclose(np.log(actual), expected[order], atol=1e-4)


def test_a_smaller_window_slides_sooner(llama):
    actual = Scorer(llama, "float32", window=9).perplexity(TEXTS[:10], CONTEXTS[:10])
    assert_allclose(np.log(actual), reference(llama, TEXTS[:10], CONTEXTS[:10], size=9), atol=1e-4)


def test_the_same_tokens_are_scored_with_and_without_a_context(scorer):
    alone, after = scorer.score(["ple", "ime"]), scorer.score(["ple", "ime"], ["peo", "the t "])
    assert alone.tokens.tolist() == after.tokens.tolist()
    assert np.abs(alone.nll - after.nll).min() > 0.01


def test_text_that_spells_a_special_token_stays_text(scorer):
    (tokens,) = scorer.source.encode(["<s></s>"])
    assert not {1, 2} & set(tokens)
    assert scorer.score("<s></s>").tokens.tolist() == [len("<s></s>")]


def test_a_model_without_a_start_token_begins_with_its_end_token(llama, tmp_path):
    shutil.copytree(llama, tmp_path, dirs_exist_ok=True)
    AutoTokenizer.from_pretrained(llama, bos_token=None).save_pretrained(tmp_path)
    change_config(tmp_path, bos_token_id=None)
    assert Scorer(tmp_path, "float32").source.start_token == 2


@pytest.mark.parametrize("column", [tuple, iter, pl.Series, pa.array, lambda values: np.array(values, object)])
def test_any_column_of_texts_will_do_and_missing_ones_give_nan(scorer, llama, column):
    texts, contexts = ["good work", None, "", "never"], [None, "Why?", "Why?", "When?"]
    scores = scorer.score(column(texts), column(contexts))
    assert_allclose(np.log(scores.perplexity), reference(llama, [text or "" for text in texts], contexts), atol=1e-4)
    assert scores.tokens[1:3].tolist() == scores.nll[1:3].tolist() == [0, 0]


def test_one_string_is_one_text_or_the_context_of_all(scorer, llama):
    assert_allclose(np.log(scorer.perplexity("good work")), reference(llama, ["good work"]), atol=1e-4)
    expected = reference(llama, ["a", "b"], ["Hi", "Hi"])
    assert_allclose(np.log(scorer.perplexity(["a", "b"], "Hi")), expected, atol=1e-4)
    assert_allclose(np.log(scorer.perplexity(["a", "b"], "Hi\n")), expected, atol=1e-4)


def test_no_texts_a_nan_and_half_an_emoji_are_taken_in_stride(scorer):
    assert scorer.perplexity([]).shape == (0,)
    missing, broken, replaced = scorer.perplexity([float("nan"), "a\ud83d", "a\ufffd"])
    assert np.isnan(missing)
    assert broken == replaced


@pytest.mark.parametrize(
    ("texts", "contexts", "message"),
    [
        (["a", "b"], ["c"], "2 texts but 1 contexts"),
        (None, None, "`texts` must be a string, or a list"),
        (["a", 3], None, r"`texts\[1\]` must be a string or None, not int"),
        (["a"], [b"c"], r"`contexts\[0\]` must be a string or None, not bytes"),
        (pl.DataFrame({"body": ["a"]}), None, "not DataFrame"),
        (pl.LazyFrame({"body": ["a"]}), None, "not LazyFrame"),
        ({"a", "b"}, None, "not set"),
    ],
    ids=["lengths", "none", "number", "bytes", "frame", "lazy frame", "set"],
)
def test_wrong_input_is_named(scorer, texts, contexts, message):
    with pytest.raises(SubgroundError, match=message):
        scorer.perplexity(texts, contexts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "int8"}, "auto, float32, bfloat16"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"window": 257}, "from 2 to 256"),
        ({"batch_tokens": -1}, "positive"),
        ({"model": torch.nn.Identity()}, "not Identity"),
    ],
)
def test_wrong_options_are_named(llama, options, message):
    with pytest.raises(SubgroundError, match=message):
        Scorer(**{"model": llama} | options)


def _changing_weights(change):
    def damage(folder):
        weights = {name: weight.clone() for name, weight in load_file(folder / "model.safetensors").items()}
        change(weights)
        save_file(weights, folder / "model.safetensors")

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "There is no folder"),
        (lambda folder: (folder / "config.json").unlink(), "Cannot load"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "Cannot load"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "tokenizer"),
        (lambda folder: change_config(folder, quantization_config={"quant_method": "gptq"}), "is quantised"),
        (_changing_weights(lambda weights: weights.pop("lm_head.weight")), "lack lm_head.weight"),
        (_changing_weights(lambda weights: weights["model.norm.weight"].fill_(torch.nan)), "NaN"),
    ],
    ids=["no folder", "no config", "cut weights", "no tokenizer", "quantised", "no head", "NaN"],
)
def test_a_damaged_model_gives_one_line_and_no_scores(llama, tmp_path, damage, message):
    damage(shutil.copytree(llama, tmp_path / "model"))
    with pytest.raises(SubgroundError, match=message) as caught:
        Scorer(tmp_path / "model").perplexity("good work")
    assert "\n" not in str(caught.value)


def _with_room_for(tokens, scorer):
    """A longer input asks the real allocator for more memory than any machine has."""

    def allocate(_module, inputs):
        torch.empty(1 << 60 if inputs[0].numel() > tokens else 1, dtype=torch.uint8)

    scorer.forward.model.get_input_embeddings().register_forward_pre_hook(allocate)
    return scorer


def test_running_out_of_memory_shrinks_the_batch(scorer, llama):
    cramped = _with_room_for(300, Scorer(llama, "float32"))
    assert_allclose(cramped.score(TEXTS, CONTEXTS).nll, scorer.score(TEXTS, CONTEXTS).nll, rtol=1e-5)
    assert cramped.batch_tokens < 300


def test_a_text_that_cannot_fit_in_memory_is_named(llama):
    with pytest.raises(SubgroundError, match=r"Out of memory on \w+ with one text of 256 tokens"):
        _with_room_for(100, Scorer(llama, "float32")).score(TEXTS)


@pytest.mark.parametrize(
    "features", [{"avx2": True, "avx512_bf16": False}, {"neon": True, "bf16": True}], ids=["older x86", "arm"]
)
def test_without_native_bfloat16_auto_means_float32_and_scores_are_right(llama, monkeypatch, request, features):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    devices.has_onednn.cache_clear()
    request.addfinalizer(devices.has_onednn.cache_clear)
    scorer = Scorer(llama, device="cpu")
    assert scorer.dtype == "float32"
    assert_allclose(np.log(scorer.perplexity(TEXTS[:9])), reference(llama, TEXTS[:9]), atol=1e-4)


@pytest.mark.parametrize("model", ["HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2"])
def test_real_models_match_the_reference_in_both_precisions(model):
    answers = [
        "Yes",
        "🎉",
        "My dog.",
        "Sleep, mostly.",
        "Honestly, I'd just ask them.",
        "Learning to cook changed my life.",
    ]
    texts, contexts = answers * 2, [None] * 6 + ["What is worth the time?"] * 6
    expected = reference(model, texts, contexts)
    for dtype, summary, limit in (("float32", np.max, 1e-3), ("bfloat16", np.mean, 0.02)):
        scorer = Scorer(model, dtype)
        assert isinstance(scorer.forward, Packed)
        assert summary(np.abs(np.log(scorer.perplexity(texts, contexts)) - expected)) < limit
