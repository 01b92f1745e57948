import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from benchmarks.solar import planted
from subground.solar.abstraction import name_clusters
from subground.solar.catalogue import catalogue
from subground.solar.clustering import STEPS, group, nearest_neighbours
from subground.solar.schwartz import BASIC_VALUES
from subground.solar.settings import Clustering
from subground.solar.vectors import unit
from subground.solar.voices import voices
from subground.store import Attempt, Runner


@given(st.integers(5, 300), st.integers(1, 5))
def test_neighbours_are_those_of_a_full_sort(total, count):
    vectors = unit(np.random.default_rng(total).normal(size=(total, 12)))
    indices, distances = nearest_neighbours(vectors, count)
    similarity = vectors @ vectors.T
    np.fill_diagonal(similarity, 2)
    assert (indices[:, 0] == np.arange(total)).all()
    assert (np.take_along_axis(similarity, indices, axis=1) == -np.sort(-similarity)[:, :count]).all()
    assert distances == pytest.approx(np.maximum(1 - np.take_along_axis(similarity, indices, axis=1), 0))


def test_planted_clusters_are_found_in_any_row_order():
    vectors, truth = planted(2000, 20)
    order = np.random.default_rng(0).permutation(2000)
    found = group(vectors, Clustering()).cluster
    assert adjusted_rand_score(truth, found) > 0.9
    assert (group(vectors[order], Clustering()).cluster == found[order]).all()


def test_leftovers_join_a_near_centroid_or_go_to_k_means():
    vectors = unit(np.random.default_rng(0).normal(size=(600, 6)))
    far, near = (group(vectors, Clustering(join_distance=distance)) for distance in (0, 2))
    left_over = far.step > 0
    assert left_over.any()
    assert {STEPS[step] for step in far.step[left_over]} == {"k-means"}
    assert {STEPS[step] for step in near.step[left_over]} == {"near a centroid"}
    assert not set(far.cluster[left_over]) & set(far.cluster[~left_over])
    centres = unit(np.array([vectors[far.cluster == each].mean(axis=0) for each in range(near.cluster.max() + 1)]))
    assert (near.cluster[left_over] == (vectors[left_over] @ centres.T).argmax(axis=1)).all()


@pytest.mark.parametrize("count", [1, 2, 24, 25])
def test_a_handful_of_values_all_get_a_cluster(count):
    cluster = group(planted(count, 3)[0], Clustering()).cluster
    assert sorted(set(cluster)) == list(range(cluster.max() + 1))


def test_the_catalogues_clusters_are_its_values(keyless):
    members = keyless.table("clusters", "members").join(catalogue().cues.unique("value"), on="value")
    assert adjusted_rand_score(members["family"], members["cluster"]) > 0.9
    assert set(members["schwartz"]) == set(BASIC_VALUES)


def test_a_phrase_written_for_one_post_is_never_a_name_or_an_example(store):
    attempt = Attempt(store, "inputs", "run")
    members = pl.DataFrame({"cluster": [0, 0, 1], "value": ["Dana's blue van", "Thrift", "Aunt Jo's ashes"]})
    sources = pl.DataFrame({"post_id": [*"abcde"], "value": ["Dana's blue van", *["Thrift"] * 3, "Aunt Jo's ashes"]})
    output = Runner(store)(name_clusters(attempt.table("members", members), attempt.table("sources", sources), None))
    assert store.table(output["names"])["name", "examples"].rows() == [("Thrift", "Thrift"), ("Value 2", "")]


def test_each_sentence_is_given_to_the_side_that_it_tells():
    story = (
        "I kept the money for rent, but my sister says family comes first. Blood is thicker than water. "
        "I told her that she should work. I know that she is struggling. Now nobody talks to me. So, AITA for this?"
    )
    said = voices(pl.DataFrame({"row": 0, "story": story}))
    assert said["by_poster"].to_list() == [True, False, False, True, False, False]
