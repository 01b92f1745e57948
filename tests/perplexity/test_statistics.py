import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from subground.perplexity import statistics
from subground.perplexity.bootstrap import Estimate
from subground.perplexity.claims import judge
from subground.perplexity.examples import EXPECTED, SURPRISING, off_diagonal
from subground.perplexity.settings import Analysis
from tests.perplexity.simulated import simulate, thread_sizes

QUICK = Analysis(resamples=200)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def headline(answers):
    return statistics.spearman(answers, QUICK, within=True, controlled=True)


def covered(estimates, truth):
    share = np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])
    print(f"{share:.1%} of {len(estimates)} intervals cover {truth:.3f}")
    return share


def expected_spearman(correlation, n):
    """Moran's expectation of Spearman's correlation among n draws of a bivariate normal."""
    return 6 / (np.pi * (n + 1)) * (np.arcsin(correlation) + (n - 2) * np.arcsin(correlation / 2))


def test_the_pooled_correlation_is_scipys_with_ties_and_more_questions_than_blocks(random):
    answers = simulate(random, thread_sizes(random, 1500), effect=-0.3, length=0.5)
    varied = answers.filter(pl.col("score").n_unique().over("question") > 1)

    found = statistics.spearman(answers, QUICK, within=False, controlled=False)
    assert found.value == pytest.approx(spearmanr(varied["score"], varied["log_perplexity"]).statistic, abs=1e-9)
    assert (found.questions, found.answers) == (varied["question"].n_unique(), varied.height)


def test_the_within_correlation_of_equal_threads_is_the_mean_of_their_own(random):
    answers = simulate(random, np.full(40, 6), effect=-0.3, whole_scores=False)
    own = [spearmanr(one["score"], one["log_perplexity"]).statistic for one in answers.partition_by("question")]

    assert statistics.spearman(answers, QUICK, within=True, controlled=False).value == pytest.approx(np.mean(own))


def test_the_interval_is_as_wide_as_that_of_a_bootstrap_which_ranks_each_resample_anew(random):
    answers = simulate(random, np.full(150, 8), effect=-0.3, whole_scores=False)
    pairs = answers.select("score", "log_perplexity").to_numpy().reshape(150, 8, 2)
    plain = [spearmanr(pairs[random.integers(150, size=150)].reshape(-1, 2)).statistic for _ in range(600)]
    low, high = np.quantile(plain, [0.025, 0.975])

    found = statistics.spearman(answers, Analysis(), within=False, controlled=False)
    assert found.high - found.low == pytest.approx(high - low, rel=0.1)


@pytest.mark.parametrize(("questions", "skewed"), [(30, False), (30, True), (150, True)])
def test_the_headline_interval_covers_a_planted_effect_about_95_times_in_100(random, questions, skewed):
    def sizes(count):
        return thread_sizes(random, count) if skewed else np.full(count, 8)

    many = sizes(100_000)
    truth = np.average(expected_spearman(-0.3, many), weights=many - 1 / many)
    estimates = [headline(simulate(random, sizes(questions), effect=-0.3, whole_scores=False)) for _ in range(300)]

    assert 0.92 <= covered(estimates, truth) <= 0.985


def test_the_interval_allows_for_an_effect_that_differs_between_questions(random):
    planted = {"effect": -0.2, "spread": 0.3, "length": 0.5, "delay": 0.3}
    truth = headline(simulate(random, thread_sizes(random, 20_000), **planted)).value
    estimates = [headline(simulate(random, thread_sizes(random, 100), **planted)) for _ in range(200)]

    assert 0.91 <= covered(estimates, truth) <= 0.985


@pytest.mark.parametrize("skewed", [False, True])
def test_an_effect_that_is_only_length_and_delay_vanishes_under_the_control(random, skewed):
    answers = simulate(random, thread_sizes(random, 15_000) if skewed else np.full(60_000, 3), length=1, delay=0.5)

    for within in (True, False):
        raw, controlled = (statistics.spearman(answers, QUICK, within=within, controlled=on) for on in (False, True))
        print(f"within={within}: {raw.value:.3f} falls to {controlled.value:.3f} over {raw.answers:,} answers")
        assert raw.high < -0.4
        assert abs(controlled.value) < 0.01


def test_means_and_ratios_match_their_definitions(random):
    plain = simulate(random, thread_sizes(random, 50))
    tuned = plain.with_columns(pl.col("log_perplexity") + np.log(0.8) + random.normal(0, 0.01, plain.height))
    perplexities, tokens = np.exp(plain["log_perplexity"].to_numpy()), plain["tokens"].to_numpy()

    assert statistics.typical_perplexity(plain, QUICK).value == pytest.approx(
        (perplexities ** (1 / plain.height)).prod()
    )
    bits = (np.log2(perplexities) * tokens).sum()
    assert statistics.bits_per_byte(plain, QUICK).value == pytest.approx(bits / plain["bytes"].sum())
    paired = statistics.paired_ratio(tuned, plain, QUICK)
    assert 0.798 < paired.low < paired.high < 0.802


def test_a_gap_between_groups_that_is_only_length_closes_at_equal_length(random):
    answers = simulate(random, np.full(3000, 5), length=1)
    wordy = pl.col("tokens").mean().over("question") > 35
    groups = answers.filter(wordy), answers.filter(~wordy)

    raw = statistics.group_ratio(*groups, QUICK, equal_length=False)
    assert raw.value == pytest.approx(np.exp(groups[0]["log_perplexity"].mean() - groups[1]["log_perplexity"].mean()))
    assert raw.high < 0.8
    equal = statistics.group_ratio(*groups, QUICK, equal_length=True)
    assert 0.93 < equal.low < 1 < equal.high < 1.07


def test_a_difference_of_correlations_is_paired_where_the_questions_are_the_same(random):
    first = simulate(random, np.full(100, 6), effect=-0.3)
    second = first.with_columns(pl.col("log_perplexity") + random.normal(0, 0.05, first.height))

    paired = statistics.spearman_difference(first, second, QUICK)
    apart = statistics.spearman_difference(first, second.with_columns(pl.col("question") + 100), QUICK)
    assert paired.value == pytest.approx(headline(first).value - headline(second).value)
    assert paired.high - paired.low < (apart.high - apart.low) / 3


def test_too_little_data_gives_no_number(random):
    answers = simulate(random, np.full(20, 5), whole_scores=False)

    assert headline(answers.clear()) == Estimate(questions=0, answers=0)
    assert headline(answers.head(45)) == Estimate(questions=9, answers=45)
    assert headline(answers.with_columns(log_perplexity=3.0)) == Estimate(questions=20, answers=100)
    assert headline(answers.with_columns(delay=0, tokens=7)).value == pytest.approx(
        statistics.spearman(answers, QUICK, within=True, controlled=False).value
    )


@pytest.mark.parametrize(
    ("effects", "verdict"),
    [
        ([(-0.2, 0.01, 30)], "supported"),
        ([(-0.2, 0.0001, 29)], "no verdict"),
        ([], "no verdict"),
        ([(-0.2, 0.06, 50)], "inconclusive"),
        ([(0.2, 0.04, 50)], "contradicted"),
        ([(-0.2, 0.04, 50), (-0.1, 0.04, 50)], "supported"),
        ([(-0.2, 0.01, 50), (-0.1, 0.01, 10)], "inconclusive"),
        ([(-0.2, 0.01, 50), (0.1, 0.04, 50)], "inconclusive"),
        ([(-0.2, 0.01, 50), (0.1, 0.02, 50)], "contradicted"),
    ],
)
def test_a_claim_needs_every_comparison_and_falls_by_one_that_is_not_chance(effects, verdict):
    named = {str(value): Estimate(value=value, p=p, questions=size, answers=size) for value, p, size in effects}

    assert judge(named, 0, Analysis()).verdict == verdict


def test_the_off_diagonal_lists_find_planted_answers_rather_than_the_shortest_and_longest(random):
    answers = simulate(random, np.full(200, 6), length=1).with_row_index("comment_id")
    planted = {0: (1000, 9.0), 600: (-50, 0.5)}
    answers = answers.update(
        pl.DataFrame(
            [(row, *values) for row, values in planted.items()], ["comment_id", "score", "log_perplexity"], orient="row"
        ).cast({"comment_id": pl.UInt32, "score": pl.Float64}),
        on="comment_id",
    )
    lists = off_diagonal(answers)

    assert [lists.filter(kind=kind)["comment_id"][0] for kind in (SURPRISING, EXPECTED)] == [0, 600]
    assert lists.filter(kind=SURPRISING)["tokens"].median() > answers["tokens"].median()
