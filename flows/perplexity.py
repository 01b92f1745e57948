"""The perplexity study: does a language model find well-rated answers less surprising?"""

from typing import NamedTuple

from subground.corpus import Corpus
from subground.corpus.subreddits import TRAINING
from subground.models.hub import Pinned
from subground.models.sheets import stored_labels
from subground.perplexity.analysis import Reading, analyse
from subground.perplexity.dataset import Scored, assemble_dataset
from subground.perplexity.fact_driven import SHEET, label_questions
from subground.perplexity.finetuning import finetune_model
from subground.perplexity.scoring import Weights, score_shard
from subground.perplexity.selection import require_answers, select_answers
from subground.perplexity.settings import Perplexity
from subground.perplexity.subreddits import question_subreddits
from subground.perplexity.training_sample import draw_training_sample
from subground.perplexity.training_text import training_text
from subground.report.chapter import Study
from subground.report.perplexity import write_chapter
from subground.report.perplexity_datasets import released
from subground.report.perplexity_prose import Provenance, Tuning
from subground.settings import Settings
from subground.store import File, Job, Output, Runner


class _Scores(NamedTuple):
    scored: list[Scored]
    dtypes: list[str]
    finetuning: Output | None


def perplexity_study(run: Runner, corpus: Corpus, settings: Settings) -> Study:
    study, fact_filter = settings.perplexity, settings.models.fact_filter()
    subreddits = question_subreddits(corpus.subreddits(), study.subreddits, settings.solar.selection.subreddits)
    extract = corpus.extract(subreddits, study.since, study.until)
    source = training_text(corpus, study.training.file, study.until)
    models = {name: study.pinned(name) for name in (study.model, *study.other_models)}

    threads = require_answers(run(select_answers(extract, study.selection, study.shard_answers)))
    questions, answers, texts = threads["questions"], threads["answers"], threads.folder("texts")
    labels = run(label_questions(questions, fact_filter))["labels"]
    drawn = run(draw_training_sample(source, answers, texts, study.training.comments, study.training.held_out))
    sample = drawn["sample"] if drawn.metrics["comments"] else None
    scored, dtypes, tuned = _finetune_and_score(run, study, models, sample, texts)
    data = require_answers(
        run(assemble_dataset(questions, answers, texts, labels, sample, scored, study.selection.min_answers))
    )
    readings = [
        Reading(model=each.model, finetuned=each.finetuned, context=context)
        for each in scored
        for context in study.scoring.contexts
    ]
    analysed = run(analyse(data["answers.parquet"], data["questions"], readings, study.analysis))
    made = Provenance(
        settings=study,
        fact_filter=str(fact_filter),
        scored_by=[str(model) for model in models.values()],
        dtypes=dtypes,
        funnel=[*threads.funnel, *data.funnel, *drawn.funnel],
        synthetic=extract.synthetic,
        tuning=tuned and Tuning(losses=tuned["losses"], comments=drawn.metrics["comments"], **tuned.metrics),
    )
    chapter = run(write_chapter(analysed.files, data["questions"], stored_labels(run.store, SHEET), made))

    pinned = {
        "perplexity.subreddits": list(study.subreddits or subreddits),
        "perplexity.until": corpus.last_day([*subreddits, TRAINING], study.until),
        "perplexity.revisions": {name: model.revision for name, model in models.items()},
        "perplexity.scoring.dtype": dtypes[0] if len(dtypes) == 1 else study.scoring.dtype,
    }
    datasets = released(data, analysed)
    return Study(name="perplexity", chapter=chapter, datasets=datasets, metrics=analysed.metrics, pinned=pinned)


def _finetune_and_score(
    run: Runner, study: Perplexity, models: dict[str, Pinned], sample: File | None, texts: list[File]
) -> _Scores:
    """The plain models need not wait for fine-tuning. The study's main model comes first in the result."""

    def shards(weights: Weights, name: str) -> list[Job]:
        return [
            score_shard(shard, weights, study.scoring).named(f"{name}, shard {number} of {len(texts)}")
            for number, shard in enumerate(texts, 1)
        ]

    training = [finetune_model(models[study.model], sample, study.recipe)] if sample else []
    plain = [job for name, model in models.items() for job in shards(Weights(base=model), name)]
    outputs = run.all([*training, *plain])
    variants, tuned = [(name, False) for name in models], outputs.pop(0) if training else None
    if tuned:
        variants.insert(0, (study.model, True))
        outputs[:0] = run.all(shards(Weights(base=models[study.model], finetuned=tuned.folder("model")), "fine-tuned"))
    files = iter(output["scores"] for output in outputs)
    scored = [Scored(model=name, finetuned=ours, shards=[next(files) for _ in texts]) for name, ours in variants]
    return _Scores(scored, sorted({output.metrics["dtype"] for output in outputs}), tuned)
