from subground.sample.questions import generate
from tests.perplexity.threads import drops


def test_the_seed_decides_the_sample():
    assert generate(1) == generate(1)
    assert generate(1) != generate(2)


def test_the_sample_has_a_row_for_each_reason_that_a_real_dump_is_likely_to_meet(threads):
    threads.posts, threads.comments = generate(0)
    output = threads.select({post["subreddit"] for post in threads.posts})

    unmet = [step.reason for step in output.funnel if step.reason not in drops(output, step.unit)]
    assert unmet == ["blank"]
