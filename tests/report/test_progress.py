"""The time left goes by each stage's own pace."""

from atenport._report.progress import TimeLeft


def estimates(*steps):
    time_left = TimeLeft(iter(seconds for seconds, *_ in steps).__next__)
    return [time_left(*step) for _, *step in steps]


def test_stages_that_overlap_keep_their_own_pace_and_a_first_wait_does_not_count():
    assert estimates(
        (0, "Checking", 0, 9),
        (4, "Building", 1, 50),
        (20, "Building", 5, 50),
        (100, "Checking", 1, 9),
        (101, "Checking", 2, 9),
        (120, "Checking", 3, 9),
        (130, "Checking", 8, 9),
    ) == ["", "", "about 3 min left", "", "", "about 60 s left", ""]


def test_a_stage_that_comes_round_again_starts_anew():
    steps = [(0, 1), (500, 5), (900, 1), (940, 3)]
    shown = estimates(*((seconds, "Building", done, 5) for seconds, done in steps))
    assert shown == ["", "", "", "about 40 s left"]
