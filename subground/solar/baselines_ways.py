"""The ways in which a baseline learns one redditor. Each gives P(acceptable) for the history's `asked` texts."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from subground.models.hub import Pinned
from subground.solar.baselines_learners import Classifier, Writer
from subground.solar.settings import Training

_VERDICT_WORDS = {False: "unacceptable:", True: "acceptable:"}


class Example(NamedTuple):
    text: str
    comment: str
    label: bool


class History(NamedTuple):
    train: list[Example]
    validation: list[Example]
    test: list[str]

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        train, validation = ([Example(**example) for example in row[split]] for split in ("train", "validation"))
        return cls(train, validation, row["test"])

    @property
    def asked(self) -> list[str]:
        return [*(example.text for example in self.validation), *self.test]

    def lessons(self, answer: Callable[[Example], Any]) -> list[list[tuple[str, Any]]]:
        """The training and the validation texts, each with its answer. One whose answer is empty teaches nothing."""
        return [
            [(example.text, answer(example)) for example in examples if answer(example) != ""]
            for examples in (self.train, self.validation)
        ]


def classify(history: History, training: Training, encoder: Pinned, *, lora: bool = False) -> list[float]:
    classifier = Classifier(encoder, training, lora=lora)
    classifier.fit(*history.lessons(lambda example: example.label))
    return classifier.probabilities(history.asked)


def classify_with_lora(history: History, training: Training, encoder: Pinned) -> list[float]:
    return classify(history, training, encoder, lora=True)


def write_verdict(history: History, training: Training, model: Pinned) -> list[float]:
    """Learn to write the verdict and then the comment, and read the odds of the verdict's word."""
    writer = Writer(model, training)
    writer.fit(*history.lessons(lambda example: f"{_VERDICT_WORDS[example.label]} {example.comment}".strip()))
    return writer.preference(history.asked, _VERDICT_WORDS[True], over=_VERDICT_WORDS[False])


def write_then_classify(history: History, training: Training, model: Pinned, encoder: Pinned) -> list[float]:
    """Learn to write the comment without its verdict, and classify what is written in the story's place."""
    return classify(_with_comments_for_texts(history, training, model), training, encoder)


def _with_comments_for_texts(history: History, training: Training, model: Pinned) -> History:
    writer = Writer(model, training)
    writer.fit(*history.lessons(lambda example: example.comment))
    written = iter(writer.write([*(example.text for example in history.train), *history.asked]))
    train = [example._replace(text=next(written)) for example in history.train]
    validation = [example._replace(text=next(written)) for example in history.validation]
    return History(train, validation, list(written))
