"""The forms in which every command takes its options."""

import pytest
from support.synthetic import player


@pytest.mark.parametrize("options", [
    ["-qF123", "-o-F9"], ["-qF", "123", "-o", "-F9"], ["--output", "-F9", "-F123"],
    ["--no-heap", "--output=-F9", "-F123", "--"]], ids=" ".join)
def test_value_that_looks_like_an_option_stays_whole(plugprof, options):
    assert plugprof.run("record", *options, "echo", "-F9", "--", "-ox").stdout == "-F9 -- -ox\n"
    assert "123 Hz" in plugprof.open("-F9").report()


def test_value_may_be_joined_to_its_short_option(plugprof):
    result = plugprof.run("record", "-F123", "-ojoined.plugprof", "echo", "-F9", "-ox")

    assert result.stdout == "-F9 -ox\n"
    assert "123 Hz" in plugprof.open("joined.plugprof").report()


def test_options_may_follow_the_recordings_until_two_dashes(plugprof, tmp_path):
    player().save(tmp_path / "run.plugprof")
    player().save(tmp_path / "-n1")

    assert "-n 0 shows all" in plugprof.run("report", "run.plugprof", "-n1").stdout
    assert "1,000" in plugprof.run("report", "-msamples", "--", "-n1").stdout


def test_option_without_its_value_is_refused(plugprof):
    assert "Missing argument for -m" in plugprof.run("report", "-m", status=2).stderr


def test_variable_takes_joined_values_too(plugprof, shell):
    shell.run("true", env={"LD_PRELOAD": plugprof.path("agent"), "PLUGPROF_OPTIONS": "-F123",
                           "PLUGPROF_OUTPUT": "run.plugprof"})

    assert "123 Hz" in plugprof.open("run.plugprof").report()
