import polars as pl
import pytest

from subground.sample.redditors import simulate


@pytest.fixture(scope="module")
def full():
    return simulate(seed=0, crowded=0)


def judged(simulation):
    """Each verdict, with how much more its judge prizes the poster's value than the other."""
    rows = simulation.verdicts.join(simulation.situations, on="post_id")
    for role in ("chosen", "neglected"):
        rows = rows.join(simulation.weights.rename({"value": role, "weight": f"{role}_weight"}), on=["username", role])
    return rows.with_columns(lead=pl.col("chosen_weight") - pl.col("neglected_weight"))


def rates(rows, *by):
    return rows.group_by(by).agg(pl.col("label").mean()).sort(by)["label"]


def test_a_seed_gives_the_same_records_and_another_seed_others():
    assert simulate(3, 2, 50).comments == simulate(3, 2, 50).comments
    assert simulate(3, 2, 50).situations["story"].to_list() != simulate(4, 2, 50).situations["story"].to_list()


def test_the_full_simulation_has_the_shape_of_the_papers_table_one(full):
    assert full.verdicts.select("username", "post_id").n_unique() == 18_000
    assert full.situations["story"].n_unique() == len(full.posts) == 16_740
    assert (rates(full.verdicts, "username") > 0.9).sum() == 2
    assert full.verdicts["label"].mean() == pytest.approx(12_279 / 18_669, abs=0.03)
    assert full.situations["story"].str.count_matches(r"\S+").is_between(50, 95).all()


def test_verdicts_follow_values_and_severity_but_not_topics(full):
    rows = judged(full)
    assert rows.group_by("username").agg(pl.corr("lead", "label"))["lead"].min() > 0.15
    assert rates(rows, "severity").is_sorted(descending=True)
    by_topic = rates(rows, "topic")
    assert by_topic.max() - by_topic.min() < 0.1  # 750 verdicts a topic: a standard error of 0.017


def test_people_differ_unless_they_are_made_identical(full):
    twins = simulate(0, verdicts=4000, crowded=0, identical=True)
    assert twins.weights["weight"].n_unique() == len(twins.values)
    assert full.weights["weight"].n_unique() == 8 * len(full.values)
    assert rates(twins.verdicts, "username").to_list() == pytest.approx([0.66] * 8, abs=0.07)


def test_random_verdicts_follow_nothing():
    rows = judged(simulate(0, verdicts=4000, crowded=0, random_verdicts=True))
    assert abs(rows.select(pl.corr("lead", "label")).item()) < 0.05
    assert rates(rows, "username").to_list() == pytest.approx([0.5] * 8, abs=0.08)
    assert rates(rows, "severity").to_list() == pytest.approx([0.5] * 4, abs=0.05)
