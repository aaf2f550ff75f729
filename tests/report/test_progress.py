"""The time left goes by each stage's own pace."""

from atenport._report.progress import TimeLeft


def estimates(*steps):
    time_left = TimeLeft(iter(seconds for seconds, *_ in steps).__next__)
    return [time_left(*step) for _, *step in steps]


def test_stages_that_overlap_keep_their_own_pace():
    assert estimates(
        (0, "Building", 0, 50),
        (10, "Checking", 0, 4),
        (20, "Building", 5, 50),
        (30, "Checking", 1, 4),
        (31, "Checking", 3, 4),
        (40, "Checking", 4, 4),
    ) == ["", "", "about 3 min left", "about 60 s left", "", ""]


def test_a_stage_that_comes_round_again_starts_anew():
    steps = [(0, 0), (500, 3), (900, 0), (920, 1)]
    shown = estimates(*((seconds, "Building", done, 3) for seconds, done in steps))
    assert shown == ["", "", "", "about 40 s left"]
