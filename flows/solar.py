"""The SolAr study: which values does one redditor trade off, and how will they judge a new story?"""

from typing import NamedTuple

from subground.corpus import Corpus
from subground.models.settings import Chat, ChatRole, Embedder
from subground.models.sheets import stored_labels
from subground.report.chapter import Study
from subground.report.solar import write_chapter
from subground.report.solar_datasets import released
from subground.report.solar_evidence import Evidence
from subground.settings import Settings
from subground.solar.abstraction import AbstractFiles, abstract, cluster_values, embed_values, name_clusters
from subground.solar.baselines import baseline_job, baseline_models
from subground.solar.calibrated import calibrate, fit_controls
from subground.solar.evaluation import evaluate, tune
from subground.solar.ground import GroundFiles
from subground.solar.history import divide
from subground.solar.judge import judge
from subground.solar.matcher import Matcher, fit_matcher
from subground.solar.methods import BASELINES, CALIBRATED, FITTED, judged_for, possible
from subground.solar.predictor import Predictor
from subground.solar.preferences import analyse
from subground.solar.release import release
from subground.solar.retrieval import find_examples
from subground.solar.schwartz import map_to_schwartz
from subground.solar.situations import select_verdicts
from subground.solar.values import SHEET, find_conflicts, find_trade_offs
from subground.solar.vectors import embed_situations
from subground.store import File, Output, Runner

_CHAT_ROLES: tuple[ChatRole, ...] = ("values", "names", "judge")


class _Values(NamedTuple):
    ground: GroundFiles
    abstract: AbstractFiles
    clusters: int
    matcher: File | None


def solar_study(run: Runner, corpus: Corpus, settings: Settings) -> Study:
    study, chosen, earlier = settings.solar, settings.solar.selection, len(run.history)
    extract = corpus.extract(chosen.subreddits, chosen.since, chosen.until)
    data = run(select_verdicts(extract, study.redditors, chosen))
    situations, verdicts, redditors = data["situations"], data["verdicts"], data["redditors"]
    known = run(divide(situations, verdicts))
    methods, embedder = possible(study.methods, known.metrics["redditors_with_history"]), settings.models.embedder()

    values = _values(run, known, settings, embedder)
    probabilities, calibration = _judge_and_calibrate(run, known, values, methods, settings, embedder)
    baselines = [method for method in methods if method in BASELINES]
    trained = run.all([baseline_job(method, situations, verdicts, study.baselines) for method in baselines])
    decided = run(tune([*probabilities, *(each["probabilities"] for each in trained)], known["validation"], methods))
    scored = run(evaluate(decided["predictions"], verdicts, situations, redditors, study.resamples))
    analysed = run(analyse(values.abstract.trade_offs, known["history"], values.abstract.centroids, study.resamples))
    tables = run(release(analysed["pair_wins"], values.abstract.names, redditors))

    pinned = {role: model for name in baselines for role, model in baseline_models(name, study.baselines).items()}
    chats: dict[str, Chat | None] = {role: settings.models.chat(role) for role in _CHAT_ROLES}
    roles, outputs = {**chats, "embeddings": embedder, **pinned}, [ran.output for ran in run.history[earlier:]]
    evidence = Evidence.of(outputs, study, roles, synthetic=extract.synthetic, include_text=settings.include_text)
    chapter = run(write_chapter(evidence, stored_labels(run.store, SHEET)))
    Predictor(
        ground=values.ground,
        abstract=values.abstract,
        redditors=tables["redditors"],
        thresholds=decided["thresholds"],
        calibration=calibration,
        shots=study.shots,
        embedder=embedder,
        annotator=chats["values"],
        matcher=values.matcher,
        judge=chats["judge"],
        synthetic=extract.synthetic,
    ).publish(run.store)

    fixed = {f"solar.baselines.{role}.revision": model.revision for role, model in pinned.items()}
    return Study(
        name="solar",
        chapter=chapter,
        datasets=released(scored, tables),
        metrics=chapter.metrics,
        pinned={"solar.selection.until": corpus.last_day(chosen.subreddits, chosen.until), **fixed},
    )


def _values(run: Runner, known: Output, settings: Settings, embedder: Embedder) -> _Values:
    """Annotation and abstraction. Comments, and whatever is fitted, come from training posts only."""
    stories, history, chat = known["stories"], known["history"], settings.models.chat("values")
    situations = run(embed_situations(stories, embedder))
    annotator = chat or Matcher(embedder=embedder, table=run(fit_matcher(embedder))["matcher"])
    conflicts = run(find_conflicts(stories, annotator))["conflicts"]
    made = run(find_trade_offs(history, stories, conflicts, annotator))
    paid_for = chat if "schwartz" in settings.solar.methods else None
    schwartz = run(map_to_schwartz(conflicts, made["comment_values"], paid_for))
    embedded = run(embed_values(conflicts, stories, embedder, from_catalogue=chat is None))
    clusters = run(cluster_values(embedded["vocabulary"], settings.solar.clustering))
    members, centroids = clusters["members"], clusters["centroids"]
    names = run(name_clusters(members, embedded["sources"], settings.models.chat("names")))
    between = run(abstract(conflicts, made["trade_offs"], embedded["vectors"], members, centroids))
    ground = GroundFiles(
        history=history,
        stories=stories,
        situation_vectors=situations["vectors"],
        conflicts=conflicts,
        trade_offs=made["trade_offs"],
        value_vectors=embedded["vectors"],
        schwartz=schwartz["schwartz"],
    )
    files = AbstractFiles(members=members, centroids=centroids, names=names["names"], **between.files)
    matcher = annotator.table if isinstance(annotator, Matcher) else None
    return _Values(ground, files, clusters.metrics["clusters"], matcher)


def _judge_and_calibrate(
    run: Runner, known: Output, values: _Values, methods: tuple[str, ...], settings: Settings, embedder: Embedder
) -> tuple[list[File], File | None]:
    """The probabilities of every method but the baselines, and what `calibrated` fitted."""
    ground, items, validation = values.ground, known["items"], known["validation"]
    probabilities, calibration = [], None
    if asked := judged_for(methods):
        examples = run(find_examples(ground, items, asked, settings.solar.shots))["examples"]
        judged = run(judge(ground, items, examples, asked, settings.models.chat("judge") or embedder))
        probabilities.append(judged["probabilities"])
    if set(methods) & set(FITTED):
        controls = run(fit_controls(ground, items, validation))
        probabilities.append(controls["probabilities"])
    if set(methods) & set(CALIBRATED):
        abstract = values.abstract.trade_offs, values.abstract.conflicts, values.clusters
        fitted = run(calibrate(ground, items, validation, judged["probabilities"], *abstract, controls["calibration"]))
        probabilities.append(fitted["probabilities"])
        calibration = fitted["calibration"]
    return probabilities, calibration
