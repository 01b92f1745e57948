"""Simulated answers, with effects of a known size."""

import numpy as np
import polars as pl


def thread_sizes(random, questions):
    """Skewed like r/AskReddit's: the median is 7, and a few threads have over 100."""
    return np.minimum(3 + random.lognormal(1.45, 1.25, questions).astype(int), 150)


def simulate(random, sizes, *, effect=0.0, length=0.0, delay=0.0, spread=0.0, whole_scores=True):
    """`effect` is the correlation of the hidden quality and surprise, and varies by `spread` between questions.

    `length` and `delay` say how strongly these drive the score. Both always drive perplexity when they are set.
    """
    question = np.repeat(np.arange(len(sizes)), sizes)

    def by_answer():
        return random.normal(size=len(question))

    def by_question():
        return random.normal(size=len(sizes))[question]

    tokens = np.maximum(1, np.exp(3 + 0.4 * by_question() + by_answer())).astype(int)
    log_delay = 7 + 0.5 * by_question() + 1.3 * by_answer()
    quality, correlation = by_answer(), np.clip(effect + spread * by_question(), -0.95, 0.95)
    surprise = correlation * quality + np.sqrt(1 - correlation**2) * by_answer()
    appeal = 0.7 * by_question() + quality + length * (np.log(tokens) - 3) - delay * (log_delay - 7)
    from_length = (5 / tokens**0.8 - 0.3 * np.log(tokens)) * bool(length)
    return pl.DataFrame(
        {
            "question": question,
            "score": np.round(np.exp(appeal)) if whole_scores else appeal,
            "log_perplexity": 4.5 + 0.3 * by_question() + 0.6 * surprise + from_length + 0.3 * delay * log_delay,
            "tokens": tokens,
            "bytes": 4 * tokens,
            "delay": np.exp(log_delay),
        }
    )
