"""Frames that only the recorder's walk meets."""

import pytest


def test_samples_within_vfork_reach_their_caller(plugprof, compile):
    recording = plugprof.record(compile("unwinding/spawner.c"), options=["-F", 5000])

    within = recording.folded().leaf("*vfork")
    if not within.total:
        pytest.skip("this user may not sample system calls")
    assert within.without("main").total == 0
