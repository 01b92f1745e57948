"""What can be tested of the GPU path without one. `python -m benchmarks.gpu` checks the rest."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.nn.attention import varlen

from benchmarks import gpu
from subground.lm.attention import BlockLayout, FlashLayout
from subground.lm.forward import Packed
from subground.lm.loading import Source
from subground.lm.packing import pack
from subground.lm.scorer import Scorer
from subground.lm.verification import checked_flash_layout, probe

CPU = torch.device("cpu")


def kernel(*, aligned_with_last_key):
    """The arithmetic that the flash kernel is documented to do, or the other way to align a causal mask."""

    def attend(query, key, value, query_bounds, key_bounds, max_q, max_k, *, scale, window_size, enable_gqa):
        assert query_bounds.dtype == key_bounds.dtype == torch.int32
        assert (max_q, max_k, window_size) == (query_bounds.diff().max(), key_bounds.diff().max(), (-1, 0))
        outputs = []
        for (a, b), (c, d) in zip(pairwise(query_bounds.tolist()), pairwise(key_bounds.tolist()), strict=True):
            mask = torch.ones(b - a, d - c, dtype=torch.bool).tril((d - c) - (b - a) if aligned_with_last_key else 0)
            parts = (part.transpose(0, 1) for part in (query[a:b], key[c:d], value[c:d]))
            outputs.append(
                torch.nn.functional.scaled_dot_product_attention(*parts, mask, scale=scale, enable_gqa=enable_gqa)
            )
        return torch.cat(outputs, dim=1).transpose(0, 1)

    return attend


@pytest.mark.parametrize(("right", "chosen"), [(True, FlashLayout), (False, BlockLayout)])
def test_the_flash_kernel_is_used_only_if_it_proves_right(tiny, monkeypatch, right, chosen):
    monkeypatch.setattr(varlen, "varlen_attn", kernel(aligned_with_last_key=right))
    source = Source(tiny)
    assert checked_flash_layout(source.config, probe(source), CPU) is chosen


def test_a_device_without_the_flash_kernel_does_without(llama, caplog):
    source = Source(llama)
    assert checked_flash_layout(source.config, probe(source), CPU) is BlockLayout
    assert "Flash attention is not used" in caplog.text


def test_torch_accepts_the_call_of_its_kernel(llama):
    packed = pack(probe(Source(llama)))
    query, key = (torch.empty(len(packed.tokens), heads, 8, device="meta", requires_grad=True) for heads in (4, 2))
    FlashLayout(packed.spans, query.device).attend(query, key, key, 0.5).sum().backward()
    assert (query.grad.shape, key.grad.shape) == (query.shape, key.shape)


def test_through_the_flash_layout_a_model_gives_its_own_losses(tiny, monkeypatch):
    monkeypatch.setattr(varlen, "varlen_attn", kernel(aligned_with_last_key=True))
    source = Source(tiny)
    model, windows = source.load(torch.float32), probe(source)
    expected = [
        torch.nn.functional.cross_entropy(
            model(torch.tensor([window.inputs])).logits[0, -len(window.scored) :],
            torch.tensor(window.scored),
            reduction="none",
        )
        for window in windows
    ]
    torch.testing.assert_close(Packed(model, torch.float32, FlashLayout).losses(windows), torch.cat(expected))


def test_the_gpu_script_runs_at_a_tiny_shape_with_no_network(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    ways = [row.way for row in gpu.measure(quick=True)]
    assert ways == ["subground", "transformers, batched by length"] * 3 + ["subground", "transformers.Trainer"]


def test_the_gpu_script_fails_on_wrong_scores(monkeypatch):
    perplexity = Scorer.perplexity
    monkeypatch.setattr(Scorer, "perplexity", lambda *arguments: perplexity(*arguments) * np.exp(0.002))
    with pytest.raises(SystemExit, match="Check failed: in float32"):
        gpu.measure(quick=True)
