"""Records that the selection of verdicts must drop or group: one or more for each reason in its funnel."""

from subground.sample.redditors import Record, Simulation, comment_record, post_record

_DAY = 86_400


def strays(simulation: Simulation) -> tuple[list[Record], list[Record]]:
    """Posts and comments to add to a simulation. Of them, only a repost and its one verdict are selected."""
    first, judge = simulation.posts[0], simulation.comments[0]["author"]
    story, later = simulation.situations["story"][0], first["created_utc"] + _DAY // 2
    changes: list[Record] = [
        {"selftext": "[removed]"},
        {"selftext": "[deleted]", "author": "[deleted]"},
        {"title": "Monthly Open Forum", "selftext": "Keep it civil.", "distinguished": "moderator", "stickied": True},
        {"title": f"UPDATE: {first['title']}", "selftext": "We talked it over, and all is well now."},
        {"title": "META: please explain your votes", "selftext": "A bare code helps nobody."},
        {"selftext": "EDIT: I have taken the story down. Thanks, all."},
        {"selftext": f"Posting this again.\n\n{story}"},
    ]
    posts = [
        post_record(f"{first['id']}s{index}", first["title"], story, later) | change
        for index, change in enumerate(changes)
    ]
    comments = [comment_record(post, 0, judge, simulation.comments[0]["body"]) for post in posts]
    posts.append(post_record(f"{first['id']}u", "AITA for humming?", "I hum on the bus. A man glared at me.", later))
    remarks: list[Record] = [
        {"body": "YTA, and so is the person above.", "parent_id": f"t1_{simulation.comments[0]['id']}"},
        {"body": "[deleted]", "author": "[deleted]"},
        {"body": "[removed]"},
        {"body": "Vote with NTA, YTA, ESH, NAH or INFO.", "author": "AutoModerator", "stickied": True},
        {"body": "The verdict so far is NTA.", "author": "Judgement_Bot_AITA"},
        {"body": "Surely I'm NTA here?", "author": first["author"], "is_submitter": True},
        {"body": "NTA for the choice, YTA for the way you put it."},
        {"body": "Nah, I need more info before I say anything."},
        {"body": "INFO: how long had you known?"},
        {"body": "NAH, on second thought.", "author": judge},
    ]
    comments += [
        comment_record(first, 100 + index, f"stray_{index}", "") | remark for index, remark in enumerate(remarks)
    ]
    return posts, comments
