"""The tables that the SolAr study releases."""

from subground.report.chapter import Dataset
from subground.store import Output

_REDDITOR = "The redditor's pseudonym."
_INTERVAL = {"low": "Lower end of the 95% bootstrap interval.", "high": "Its upper end."}
_RULE = "plain: acceptable from a probability of 0.5. tuned: from the threshold tuned on validation data."


def released(scored: Output, tables: Output) -> dict[str, Dataset]:
    return {
        "predictions": Dataset(
            file=scored["predictions"],
            about="Each method's prediction for each test item.",
            columns={
                "redditor": _REDDITOR,
                "post_id": "The post's id on Reddit.",
                "method": "The method that made the prediction.",
                "label": "Whether the redditor found the poster's conduct acceptable.",
                "probability": "The method's probability of acceptable; to two decimals, unless text is included.",
                "prediction": "The method as it is: at 0.5, or for the calibrated ones, at their own threshold.",
                "threshold": "The threshold tuned on validation data for this method and redditor.",
                "tuned_prediction": "The prediction at that threshold.",
            },
            withheld=["post_id"],
            rounded=["probability"],
        ),
        "solar_scores": Dataset(
            file=scored["scores"],
            about="Macro F1 for each redditor, averaged, unrounded.",
            columns={
                "subset": "The test items: all, those of the two most skewed redditors, controversial ones, or both.",
                "rule": _RULE,
                "method": "The method.",
                "f1": "The score, from 0 to 1.",
                **_INTERVAL,
            },
        ),
        "solar_comparisons": Dataset(
            file=scored["comparisons"],
            about="Differences in macro F1 between methods, on all test items.",
            columns={
                "rule": _RULE,
                "method": "The method.",
                "against": "The method that it is compared with.",
                "gain": "The first one's score less the second's.",
                **_INTERVAL,
                "p": "Two-sided p from swapping the two methods' predictions post by post.",
                "p_holm": "The same, with Holm's correction over the rule's comparisons.",
            },
        ),
        "redditors": Dataset(
            file=tables["redditors"],
            about="The redditors who were studied.",
            columns={
                "redditor": _REDDITOR,
                "verdicts": "How many verdicts they gave.",
                "acceptable_share": "The share of those that were acceptable.",
                "skewed": "Whether they are one of the two whose share is furthest from a half.",
                "label": "What the report calls them.",
            },
        ),
        "win_rates": Dataset(
            file=tables["win_rates"],
            about="How each redditor resolved each conflict of abstract values, in training comments, from both sides.",
            columns={
                "redditor": _REDDITOR,
                "value": "An abstract value.",
                "rival": "The value that it conflicted with.",
                "wins": "How often the redditor put the value first.",
                "contests": "How often they resolved this conflict.",
                "win_rate": "Wins over contests.",
            },
        ),
    }
