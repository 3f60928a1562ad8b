import random

from kills import Nights, survive


def test_killed_runs_end_with_the_same_store(tmp_path):
    assert survive(Nights(tmp_path, 1500, "threads"), 4, random.Random(0))["kills"] == 4
