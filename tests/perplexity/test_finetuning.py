import polars as pl
import pytest

from subground.lm.settings import Recipe
from subground.models.hub import pin
from subground.perplexity.checkpoints import StoredCheckpoints
from subground.perplexity.finetuning import finetune_model
from subground.store import Attempt, Runner, Store
from tests.perplexity.tiny import tiny_model


def test_fine_tuning_that_is_cut_off_resumes_from_the_store_and_gives_the_same_model(store, tmp_path, monkeypatch):
    model = pin(tiny_model(tmp_path / "model"))
    texts = pl.DataFrame({"text": [f"Remark number {n}." for n in range(32)], "held_out": [n < 2 for n in range(32)]})

    def finetune(store):
        sample = Attempt(store, "given", "run").table("sample", texts)
        return Runner(store)(finetune_model(model, sample, Recipe(learning_rate=1e-3, checkpoint_seconds=0)))

    def save_then_die(self, folder, step, save=StoredCheckpoints.save):
        save(self, folder, step)
        if step == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StoredCheckpoints, "save", save_then_die)
        finetune(store)
    resumed, unbroken = finetune(store), finetune(Store.open(tmp_path / "other", create=True))

    assert (resumed.usage.model_calls, unbroken.usage.model_calls) == (2, 5)
    assert {name: file.digest for name, file in resumed.files.items()} == {
        name: file.digest for name, file in unbroken.files.items()
    }
