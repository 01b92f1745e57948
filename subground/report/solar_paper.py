"""The SolAr paper's own figures."""

# Its Table 1, with the rows that we add.
TABLE_ONE = {
    "instances": ("Verdicts", 18_669),
    "situations": ("Situations", 17_432),
    "most_instances": ("Most verdicts of one redditor", 2_857),
    "fewest_instances": ("Fewest verdicts of one redditor", 1_782),
    "acceptable": ("Acceptable", 12_279),
    "unacceptable": ("Unacceptable", 6_390),
    "skewed_acceptable": ("Acceptable, of the two most skewed", 3_251),
    "skewed_unacceptable": ("Unacceptable, of the two most skewed", 269),
    "train_instances": ("Training verdicts", None),
    "validation_instances": ("Validation verdicts", None),
    "test_instances": ("Test verdicts", None),
    "controversial_situations": ("Controversial situations", None),
    "situations_of_unknown_controversy": ("Situations with too few judges to tell", None),
}

# The paper's Table 2 (overall, skewed) and Table 3 (the same on controversial situations).
PAPER: dict[str, tuple[float, ...]] = {
    "distilbert": (68.71, 52.78, 58.15, 42.04),
    "roberta_lora": (70.48, 53.87, 59.95, 49.35),
    "deberta": (70.94, 59.32, 56.32, 56.93),
    "bart": (68.50, 53.55),
    "flan_t5": (65.44, 47.79),
    "bart_deberta": (66.67, 55.75),
    "flan_t5_deberta": (66.86, 54.38),
    "random_author": (72.17, 64.53, 52.65, 56.62),
    "random_comments": (74.99, 73.26, 55.40, 59.61),
    "similar_titles": (72.85, 66.95, 56.45, 59.27),
    "similar_comments": (76.78, 72.89, 55.66, 59.27),
    "both_verdicts": (77.43, 74.44, 57.45, 62.30),
    "schwartz": (75.81, 72.95, 55.00, 61.39),
    "trade_offs": (78.06, 73.10, 60.63, 64.15),
}
