"""The tables that the perplexity study releases."""

from subground.perplexity.analysis import ESTIMATE_COLUMNS
from subground.perplexity.dataset import ANSWER_COLUMNS, QUESTION_COLUMNS
from subground.report.chapter import Dataset
from subground.store import Output


def released(data: Output, analysed: Output) -> dict[str, Dataset]:
    return {
        "answers": Dataset(
            file=data["answers.parquet"],
            about="Answers to fact-driven and to subjective questions, with a row for each model and context.",
            columns=ANSWER_COLUMNS,
            withheld=["text"],
        ),
        "questions": Dataset(
            file=data["questions"],
            about="The questions, with the fact filter's labels.",
            columns=QUESTION_COLUMNS,
            withheld=["title", "body"],
        ),
        "perplexity_estimates": Dataset(
            file=analysed["estimates"], about="Every estimate of the study, unrounded.", columns=ESTIMATE_COLUMNS
        ),
    }
