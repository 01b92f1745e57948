from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency, pearsonr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from subground.report.solar_figures import conflict_heat_map
from subground.solar.logistic import fit, sigmoid
from subground.solar.preferences import difference_test, mantel_test
from subground.solar.scores import Scoring, holm, interval
from subground.solar.thresholds import tuned_thresholds
from subground.solar.win_rates import WINS, contests, leanings, with_presumed


@pytest.fixture
def random():
    return np.random.default_rng(1)


def headline(items, said):
    parts = items.with_columns(said=said).partition_by("redditor")
    scores = [f1_score(p["label"], p["said"], labels=[False, True], average="macro", zero_division=0) for p in parts]
    return np.mean(scores)


def test_the_paired_test_agrees_with_trying_every_swap_of_posts(random):
    items = pl.DataFrame({"redditor": [*"ab"] * 6, "post_id": np.arange(12) // 2, "label": random.random(12) < 0.5})
    ours, theirs = items["label"].to_numpy() ^ (np.arange(12) == 3), random.random(12) < 0.5
    swaps = [np.repeat(swap, 2) for swap in product([False, True], repeat=6)]
    gaps = [abs(headline(items, np.where(s, theirs, ours)) - headline(items, np.where(s, ours, theirs))) for s in swaps]
    exact = np.mean(np.array(gaps) >= gaps[0] - 1e-12)
    assert Scoring(items, 10_000).paired_p(ours[:, None], theirs[:, None])[0] == pytest.approx(exact, abs=0.015)


def test_intervals_cover_the_true_score_though_redditors_share_posts(random):
    covered = 0
    for _ in range(200):
        label = random.random(150) < 0.5
        said = np.repeat(label ^ (random.random(150) < 0.3), 4)
        items = pl.DataFrame(
            {"redditor": [*"abcd"] * 150, "post_id": np.arange(600) // 4, "label": np.repeat(label, 4)}
        )
        low, high = interval(Scoring(items, 200).f1(said[:, None])[1])
        covered += low[0] <= 0.7 <= high[0]
    assert 180 <= covered <= 198


def test_holms_correction_matches_a_worked_example():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_logistic_regression_matches_scikit_learns(random):
    features = random.normal(size=(300, 4))
    labels = random.random(300) < sigmoid(features @ [2, -1, 0, 0.5])
    peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(features, labels)
    assert fit(features, labels, 0.0, np.zeros(4), 2.0) == pytest.approx(peer.coef_[0], abs=1e-4)


def test_a_long_history_gets_its_own_threshold_and_a_thin_one_the_common(random):
    def person(name, items, cut):
        probability = random.uniform(0.05, 0.95, items)
        return pl.DataFrame({"redditor": name, "probability": probability, "label": probability > cut})

    usual = [person(name, 500, 0.7) for name in "abcd"]
    validation = pl.concat([*usual, person("long", 500, 0.3), person("thin", 4, 0.3)])
    found = tuned_thresholds(validation, pl.Series(["a", "long", "thin", "absent"]))["threshold"]
    assert found.to_list() == pytest.approx([0.7, 0.3, 0.7, 0.7], abs=0.06)


def trade_offs(random, leniency, strengths, each=300):
    """People who meet conflicts between three values."""
    who = np.repeat(range(len(leniency)), each)
    poster = random.integers(3, size=len(who))
    other = (poster + random.integers(1, 3, len(who))) % 3
    odds = np.array(leniency)[who] + np.array(strengths)[who, poster] - np.array(strengths)[who, other]
    wins = random.random(len(who)) < sigmoid(odds)
    rows = pl.DataFrame({"redditor": who, "poster_value": poster, "other_value": other, "poster_wins": wins})
    rows = rows.with_row_index("post_id")
    return rows, rows.select("redditor", "post_id", comment_id="post_id", label="poster_wins")


def test_the_difference_statistic_is_pearsons_chi_square(random):
    rows, history = trade_offs(random, [0, 0], [[1, 0, 0], [0, 1, 0]])
    lower, higher = pl.min_horizontal("poster_value", "other_value"), pl.max_horizontal("poster_value", "other_value")
    told = rows.with_columns(pair=3 * lower + higher, won=(pl.col("poster_value") == lower) == pl.col("poster_wins"))
    tables = [p.group_by("redditor").agg(a=pl.sum("won"), b=(~pl.col("won")).sum()) for p in told.partition_by("pair")]
    expected = sum(chi2_contingency(table["a", "b"].to_numpy(), correction=False).statistic for table in tables)
    found = difference_test(rows, history, 200)
    assert found["chi_square"] == pytest.approx(expected)
    assert found["p"] < 0.01


def test_leniency_alone_is_no_difference_in_values(random):
    def p():
        rows, history = trade_offs(random, [-1, 0, 1.5], [[0, 0, 0]] * 3)
        # Posters mostly stand for the lower value, so that a lenient person's win rates do differ.
        usual = (pl.col("poster_value") < pl.col("other_value")) | (pl.col("post_id") % 5 == 0)
        return difference_test(rows.filter(usual), history, 200)["p"]

    assert sum(p() < 0.05 for _ in range(60)) <= 7


def test_a_verdict_with_no_trade_off_is_presumed_to_settle_its_main_conflict():
    def table(names, *rows):
        return pl.DataFrame(rows, schema=names.split(), orient="row")

    made = table("redditor post_id poster_value other_value poster_wins", ("a", "x", 2, 3, True))
    history = table("redditor post_id label", ("a", "x", False), ("b", "x", False), ("b", "no conflict", True))
    conflicts = table("post_id rank poster_value other_value", ("x", 0, 0, 1), ("x", 1, 2, 3), ("tested", 0, 4, 5))
    assert with_presumed(made, history, conflicts).rows() == [("a", "x", 2, 3, True), ("b", "x", 0, 1, False)]


def test_leanings_find_a_persons_strengths_and_not_their_leniency(random):
    rows, _ = trade_offs(random, [2, -1], [[1, 0, 0], [-1, 0, 0]], each=3000)
    conflicts = pl.DataFrame({"post_id": "new", "poster_value": 0, "other_value": 1, "weight": 1.0})
    items = pl.DataFrame({"redditor": [0, 1, 0], "post_id": ["new", "new", "no conflict"]})
    assert leanings(rows, conflicts, items, 3).sum_horizontal().to_list() == pytest.approx([1, -1, 0], abs=0.3)


def test_the_mantel_test_finds_a_planted_relation_and_no_other(random):
    def distances():
        points = random.normal(size=(12, 2))
        return np.linalg.norm(points[:, None] - points, axis=-1)

    near, upper = distances(), np.triu_indices(12, 1)
    related = -near + distances() / 2
    found = mantel_test(near, related, 200)
    assert found["r"] == pytest.approx(pearsonr(near[upper], related[upper]).statistic, abs=1e-6)
    assert found["p"] < 0.01
    assert sum(mantel_test(distances(), distances(), 200)["p"] < 0.05 for _ in range(40)) <= 5


def test_the_heat_map_shows_each_conflict_once_from_the_side_that_wins_more():
    made = pl.DataFrame({"poster_value": "Honesty", "other_value": "Tact", "poster_wins": [True, False, False]})
    wins = contests(made.with_columns(redditor=pl.lit("a"), post_id=pl.lit("b"))).group_by("value", "rival").agg(WINS)
    axes = conflict_heat_map(wins.with_columns(who=pl.lit("Redditor 1"))).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["Tact\nover Honesty"]
    assert [cell.get_text() for cell in axes.texts] == ["0.67\nn=3"]
