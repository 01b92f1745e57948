import numpy as np
import pytest

from subground.errors import SubgroundError
from subground.models.embeddings import embed
from subground.models.rehearsal import Rehearsal
from subground.models.settings import PROFILES, Models
from tests.models.asking import attempt_in
from tests.models.imitation import Faults, Rejected


def hosted():
    return Models(**PROFILES["openai"]).embedder()


def test_hosted_vectors_come_back_in_order_within_the_apis_limits_and_are_bought_once(server, store):
    server.faults = Faults(server_error=0.3)
    texts = [f"story {n % 50} part {n // 50}" for n in range(2100)] + ["", "long " * 20_000]
    attempt = attempt_in(store)
    vectors = embed(attempt, hosted(), texts)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, [server.vector(text, 256) for text in texts], atol=1e-6)
    assert attempt.usage.dollars == pytest.approx(server.dollars)
    assert np.array_equal(embed(attempt, hosted(), [*texts[::-1], "new"])[:-1], vectors[::-1])
    assert server.asked.total() == len(texts) + 1


def test_placeholders_are_as_wide_as_the_stores_vectors_even_when_every_text_is_new(server, store, tmp_path):
    whole = Models(embeddings=PROFILES["openai"]["embeddings"] | {"dimensions": 0}).embedder()
    real = embed(attempt_in(store), whole, ["a story"])
    rehearsed = embed(attempt_in(Rehearsal(store, tmp_path / "scratch")), whole, ["another story"])
    assert rehearsed.shape == real.shape != (1, 256)
    assert server.asked.total() == 1


def test_a_text_that_cannot_be_embedded_stops_the_stage(server, store):
    def before(route, body):
        raise Rejected(400, "Filtered.", "content_filter")

    server.before = before
    with pytest.raises(SubgroundError, match=r"models\.embeddings"):
        embed(attempt_in(store), hosted(), ["a", "b"])


def test_local_vectors_put_like_beside_like_and_stored_ones_need_no_model(store, monkeypatch):
    texts = ["My dog barks at night.", "The puppy is noisy after dark.", "Interest rates rose."]
    vectors = embed(attempt_in(store), Models().embedder(), texts)
    assert vectors[0] @ vectors[1] > 0.5 > 0.2 > vectors[0] @ vectors[2]
    monkeypatch.delattr("subground.models.embeddings._load")
    narrow = embed(attempt_in(store), Models(embeddings={"dimensions": 64}).embedder(), texts)
    np.testing.assert_allclose(narrow, [row[:64] / np.linalg.norm(row[:64]) for row in vectors], atol=1e-6)


def test_pinned_revisions_are_commits_of_the_models_in_use():
    pinned = Models().pinned()
    assert pinned.keys() == {"embeddings.revision", "classifier_revision"}
    assert all(len(revision) == 40 for revision in pinned.values())
    assert Models(**PROFILES["openai"]).pinned() == {}
