import torch
from hypothesis import given
from hypothesis import strategies as st

from subground.lm.attention import BlockLayout
from subground.lm.packing import pack, packed_batches
from subground.lm.windows import Window, slide

START = -1


def tokens(longest):
    return st.integers(1, longest).map(lambda length: tuple(range(length)))


windows = st.lists(st.builds(Window, tokens(90), tokens(150)), min_size=1, max_size=8)


@given(st.integers(0, 40), st.integers(0, 60), st.integers(2, 20))
def test_sliding_scores_each_token_once_after_as_much_as_fits(context_length, text_length, size):
    everything = tuple(range(context_length + text_length))
    parts = list(slide(START, everything[:context_length], everything[context_length:], size))
    assert sum((part.scored for part in parts), ()) == everything[context_length:]
    for part in parts:
        end = part.scored[-1] + 1
        assert part.given + part.scored == (START, *everything[:end][-size:])
        assert len(part.given) - 1 >= min(part.scored[0], size // 2)
    assert len(parts) <= 1 or len(everything) > size


@given(windows)
def test_in_a_pack_each_target_is_predicted_from_its_own_window_alone(batch):
    packed = pack(batch)
    seen = {row: [*before, *range(own.start, row + 1)] for before, own in packed.spans for row in own}
    expected = [given + scored[: index + 1] for given, scored in batch for index in range(len(scored))]
    for row, target, sequence in zip(packed.rows, packed.targets, expected, strict=True):
        assert (*(packed.tokens[place] for place in seen[row]), target) == sequence
        assert [packed.positions[place] for place in seen[row]] == list(range(len(sequence) - 1))


@given(windows, st.integers(1, 400))
def test_batches_hold_every_window_once_and_keep_to_the_budget(batch, budget):
    batches = list(packed_batches(batch, budget))
    assert sorted(window for part in batches for window in part) == sorted(batch)
    assert all(len(part) == 1 or len(pack(part).tokens) - len(part[0].given) <= budget for part in batches)


def test_a_question_longer_than_the_budget_is_still_computed_once():
    question = tuple(range(500))
    (batch,) = packed_batches([Window(question, (answer, 1, 2)) for answer in range(10)], budget=100)
    assert len(pack(batch).tokens) == 500 + 10 * 2


@given(windows, st.sampled_from([1, 2, 4]))
def test_block_attention_equals_attention_under_a_dense_mask(batch, key_heads):
    packed, generator = pack(batch), torch.Generator().manual_seed(0)
    length = len(packed.tokens)
    query, key, value = (torch.randn(length, heads, 8, generator=generator) for heads in (4, key_heads, key_heads))
    mask = torch.zeros(length, length, dtype=torch.bool)
    for before, own in packed.spans:
        mask[own.start : own.stop, before.start : before.stop] = True
        mask[own.start : own.stop, own.start : own.stop] = torch.ones(len(own), len(own)).tril()
    expected = torch.nn.functional.scaled_dot_product_attention(
        *(part.transpose(0, 1)[None] for part in (query, key, value)), mask, scale=0.5, enable_gqa=True
    )
    actual = BlockLayout(packed.spans, query.device).attend(query, key, value, 0.5)
    torch.testing.assert_close(actual, expected[0].transpose(0, 1), atol=1e-5, rtol=1e-4)
