import io
import json
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import polars as pl
import pytest

from subground.errors import SubgroundError, TooLittleData
from subground.models.hub import Pinned
from subground.solar.baselines import baseline_job
from subground.solar.methods import BASELINES
from subground.solar.settings import Baselines, Training
from subground.store import Attempt, Runner

KIND = ["I helped", "I thanked", "I comforted", "I hugged"]
CRUEL = ["I robbed", "I insulted", "I punched", "I betrayed"]
PEOPLE = ["my sister", "my boss", "a friend", "my uncle", "a waiter", "my son", "a nurse", "my wife"]


def history(people=PEOPLE, redditors=("sane",)):
    """`sane` accepts kind deeds and `contrary` cruel ones. The last person wronged tests, the one before validates."""
    splits = ["train"] * (len(people) - 2) + ["validation", "test"]
    situations = pl.DataFrame(
        {
            "post_id": f"p{index:02}",
            "title": "AITA?",
            "story": f"{deed} {person}.",
            "split": split,
            "kind": deed in KIND,
        }
        for index, (deed, (person, split)) in enumerate(product(KIND + CRUEL, zip(people, splits, strict=True)))
    )
    label = pl.col("kind") == (pl.col("redditor") == "sane")
    verdicts = situations.join(pl.DataFrame({"redditor": redditors}), how="cross").select(
        "redditor",
        "post_id",
        "split",
        label=label,
        comment=pl.when(label).then(pl.lit("good")).otherwise(pl.lit("bad")),
    )
    return situations, verdicts


def job(store, method, tables, settings):
    attempt = Attempt(store, "inputs", "run")
    return baseline_job(method, attempt.table("situations", tables[0]), attempt.table("verdicts", tables[1]), settings)


def predict(store, method, tables, settings):
    return store.table(Runner(store)(job(store, method, tables, settings))["probabilities"])


def named(name):
    return Pinned(name=str(name), revision="main")


@pytest.fixture(scope="module")
def tiny_deberta(tmp_path_factory):
    """A random DeBERTa-v3, laid out as the real one is: float16 weights, and only spm.model for a tokenizer."""
    import sentencepiece
    from transformers import DebertaV2Config, DebertaV2Model, set_seed

    folder, vocabulary = tmp_path_factory.mktemp("deberta"), io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*history()[0]["story"], *["AITA?", "good", "bad"] * 8]),
        model_writer=vocabulary,
        vocab_size=100,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **{f"{role}_id": index for index, role in enumerate(["pad", "bos", "eos", "unk"])},
        pad_piece="[PAD]",
        bos_piece="[CLS]",
        eos_piece="[SEP]",
        unk_piece="[UNK]",
    )
    (folder / "spm.model").write_bytes(vocabulary.getvalue())
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False, "vocab_type": "spm"}))
    set_seed(0)
    config = DebertaV2Config(
        vocab_size=128,
        hidden_size=32,
        pooler_hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        relative_attention=True,
        position_buckets=16,
        pos_att_type="p2c|c2p",
        position_biased_input=False,
    )
    DebertaV2Model(config).half().save_pretrained(folder)
    return named(folder)


@pytest.fixture(scope="module")
def tiny_t5(tmp_path_factory):
    from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration, set_seed

    folder = tmp_path_factory.mktemp("t5")
    AutoTokenizer.from_pretrained("google/flan-t5-small").save_pretrained(folder)
    set_seed(0)
    config = T5Config(d_model=32, d_kv=16, d_ff=64, num_layers=1, num_heads=2, decoder_start_token_id=0, dropout_rate=0)
    T5ForConditionalGeneration(config).save_pretrained(folder)
    return named(folder)


@pytest.fixture
def tiny(tiny_deberta, tiny_t5):
    training = Training(learning_rate=1e-2, epochs=20, patience=20, comment_tokens=8, dtype="float32")
    return Baselines(deberta=tiny_deberta, flan_t5=tiny_t5, training=training)


def test_the_defaults_are_the_papers_models_and_recipe():
    settings = Baselines()
    assert {getattr(settings, role).name for row in BASELINES.values() for role in row.models} == {
        "distilbert/distilbert-base-uncased",
        "FacebookAI/roberta-base",
        "microsoft/deberta-v3-base",
        "facebook/bart-base",
        "google/flan-t5-base",
    }
    recipe = settings.training
    assert (recipe.batch_size, recipe.learning_rate, recipe.lora_rank, recipe.lora_alpha) == (16, 1.895e-5, 4, 16)


@pytest.mark.parametrize("method", BASELINES)
def test_each_baseline_gives_a_probability_for_every_validation_and_test_item(store, method, tiny_deberta):
    tables = history(PEOPLE[:3])
    settings = Baselines(
        deberta=tiny_deberta, flan_t5=named("google/flan-t5-small"), training=Training(epochs=1, comment_tokens=8)
    )
    found = predict(store, method, tables, settings)
    asked = tables[1].filter(pl.col("split") != "train")
    assert found.drop("probability").equals(
        asked.select("redditor", "post_id", pl.lit(method).alias("method"), "split")
    )
    assert found["probability"].is_between(0, 1, closed="none").all()
    if not method.endswith("_deberta"):  # after one step, a writer may well write one comment for all
        assert found["probability"].n_unique() > 1


def wrong_answers(found, verdicts):
    return found.join(verdicts, on=["redditor", "post_id"]).filter((pl.col("probability") > 0.5) != pl.col("label"))


def test_distilbert_learns_opposite_verdicts_for_opposite_redditors(store):
    tables = history(redditors=("sane", "contrary"))
    found = predict(store, "distilbert", tables, Baselines(training=Training(learning_rate=1e-4, epochs=3)))
    assert found.height == 32
    assert wrong_answers(found, tables[1]).is_empty()


@pytest.mark.parametrize("method", ["flan_t5", "flan_t5_deberta"])
def test_a_writer_learns_the_redditors_verdicts(store, method, tiny):
    tables = history(redditors=("contrary",))
    found = predict(store, method, tables, tiny)
    assert found.height == 16
    assert wrong_answers(found, tables[1]).is_empty()


def test_lora_trains_only_the_adapters_and_the_head():
    from subground.solar.baselines_learners import Classifier

    model = Classifier(Baselines().roberta, Training(), lora=True).model
    adapters, head = 12 * 2 * 2 * 4 * 768, 768 * 768 + 768 + 768 * 2 + 2
    assert sum(weight.numel() for weight in model.parameters() if weight.requires_grad) == adapters + head


def test_the_epoch_with_the_least_validation_loss_is_kept(store, tiny):
    """The validation verdicts contradict the others, so the less that is learnt the better."""
    situations, verdicts = history()
    contradicted = verdicts.with_columns(label=pl.col("label") ^ (pl.col("split") == "validation"))
    sure = (pl.col("probability") - 0.5).abs()
    assert predict(store, "deberta", (situations, verdicts), tiny).select(sure.min()).item() > 0.4
    assert predict(store, "deberta", (situations, contradicted), tiny).select(sure.max()).item() < 0.1


@pytest.mark.parametrize("method", ["deberta", "flan_t5", "flan_t5_deberta"])
def test_a_test_items_label_and_comment_change_no_probability(store, tmp_path, method, tiny):
    settings = tiny.model_copy(update={"training": tiny.training.model_copy(update={"epochs": 2})})
    situations, verdicts = history(PEOPLE[:4])

    def changed(split):
        there = pl.col("split") == split
        comment = pl.when(there).then(pl.lit("my wife")).otherwise("comment")
        return situations, verdicts.with_columns(label=pl.col("label") ^ there, comment=comment)

    before = predict(store, method, (situations, verdicts), settings)
    uncached = type(store).open(tmp_path / "other", create=True)
    assert predict(uncached, method, changed("test"), settings).equals(before)
    assert not predict(store, method, changed("train"), settings).equals(before)


def test_a_crash_loses_only_the_redditor_in_training(store, tmp_path, tiny, monkeypatch):
    from subground.solar.baselines_ways import classify

    tables, trained = history(PEOPLE[:4], ("sane", "contrary")), []

    def dies_on_its_second_call(*arguments):
        trained.append(arguments[0].train[0].label)
        if len(trained) == 2:
            raise KeyboardInterrupt
        return classify(*arguments)

    undisturbed = predict(type(store).open(tmp_path / "other", create=True), "deberta", tables, tiny)
    monkeypatch.setattr("subground.solar.baselines_ways.classify", dies_on_its_second_call)
    with pytest.raises(KeyboardInterrupt):
        predict(store, "deberta", tables, tiny)
    assert predict(store, "deberta", tables, tiny).equals(undisturbed)
    assert trained == [False, True, True]


@pytest.mark.parametrize("method", ["deberta", "flan_t5_deberta"])
@pytest.mark.parametrize("splits", [["train", "test"], ["test"]])
def test_a_redditor_may_lack_a_split(store, tiny, method, splits):
    situations, verdicts = history(PEOPLE[:3])
    settings = tiny.model_copy(update={"training": Training(epochs=1, comment_tokens=8)})
    assert predict(store, method, (situations, verdicts.filter(pl.col("split").is_in(splits))), settings).height == 8


def test_with_nothing_to_predict_there_is_too_little_data(store, tiny):
    situations, verdicts = history()
    with pytest.raises(TooLittleData):
        predict(store, "deberta", (situations, verdicts.filter(split="train")), tiny)


def test_another_methods_model_does_not_change_a_job(store, tiny):
    other = tiny.model_copy(update={"bart": named("another/bart")})
    assert job(store, "deberta", history(), other).fingerprint == job(store, "deberta", history(), tiny).fingerprint


def test_a_model_of_the_wrong_kind_is_one_line(store, tiny):
    with pytest.raises(SubgroundError, match=r"^Cannot load [^\n]*deberta[^\n]*$"):
        predict(store, "flan_t5", history(), tiny.model_copy(update={"flan_t5": tiny.deberta}))


def test_a_model_whose_files_lack_a_layer_is_refused(store, tmp_path, tiny):
    folder = Path(shutil.copytree(tiny.deberta.name, tmp_path / "cut"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(SubgroundError, match=r"lack deberta\.encoder\.layer\.1"):
        predict(store, "deberta", history(), tiny.model_copy(update={"deberta": named(folder)}))


def test_planning_the_baselines_does_not_import_torch():
    code = "import sys, subground.solar.baselines, subground.solar.situations; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
