"""`plugprof diff`."""

import json
import re

import pytest
from support import synthetic, tree
from support.synthetic import Synthetic, player


@pytest.fixture
def diff(plugprof, tmp_path):
    def run(before, after, *options, **run_options):
        return plugprof.run("diff", *options, before.save(tmp_path / "before.plugprof"),
                            after.save(tmp_path / "after.plugprof"), **run_options)
    return run


def test_change_is_shown_by_plugin_and_function(diff):
    text = diff(player(), player(transform=600)).stdout
    assert re.search(r"codec.so +700 +800 +\+100 +\+14.3%.*\n +filter.so +200 +200 +0\b", text)
    assert re.search(r"Total +1,000 +1,100 +\+100 +\+10.0%", text)
    assert re.search(r"500 +600 +\+100 +\+20.0% +±12.0% +\+100 +butterfly", text)
    assert "memcpy" not in text


@pytest.mark.parametrize("transform, limit, status", [
    (600, "10", 0), (601, "10%", 1), (501, "0", 1), (400, "0", 0), (600, "ten", 2), (600, "-1", 2)])
def test_gate_fails_only_above_the_limit(diff, transform, limit, status):
    result = diff(player(), player(transform), f"--fail-above={limit}", status=status)
    assert ("--fail-above" in result.stderr) == bool(status)


def test_growth_from_nothing_fails_the_gate(diff):
    assert "from 0 to 1,000" in diff(Synthetic(), player(), "--fail-above=50", status=1).stderr


def test_gate_does_not_pass_what_it_could_not_see(plugprof, diff, tmp_path):
    heapless = player(features=synthetic.HAS_CPU)
    assert "after.plugprof was recorded without alloc_space" in diff(
        player(), heapless, "-m", "alloc_space", "--fail-above=5", status=2).stderr
    assert "-m cpu" in diff(player(), player(hertz=100), "-m", "samples", status=2).stderr
    after = tmp_path / "after.plugprof"
    after.write_bytes(after.read_bytes()[:-1])
    assert "cannot judge" in plugprof.run(
        "diff", "--fail-above=5", "before.plugprof", after, status=2).stderr


@pytest.mark.parametrize("metric, feature", [("cpu", synthetic.HAS_CPU),
                                             ("inuse_space", synthetic.HAS_HEAP)])
def test_gate_tells_having_seen_nothing_from_having_spent_nothing(diff, metric, feature):
    def with_blind_spot(made):
        made.add(synthetic.BLIND_SPOT, "unseen", "it could not be seen", 0, feature)
        return made

    gate = "-m", metric, "--fail-above=5"
    assert "cannot judge" in diff(player(), with_blind_spot(Synthetic()), *gate, status=2).stderr
    idle = Synthetic()
    for name in "codec.so", "filter.so":
        idle.module(f"/{name}")
        idle.load(name)
    assert "no sample in it" in diff(player(), idle, *gate, status=2).stderr
    diff(player(), with_blind_spot(player()), *gate, "--plugin=filter.so", status=0)


def test_functions_pair_up_when_their_library_is_renamed(diff):
    builds = Synthetic(), Synthetic()
    for made, name, samples in zip(builds, ("p.so.1", "p.so.2"), (5, 8)):
        made.module(f"/{name}")
        made.cpu(f"host:main;{name}:work", samples)
    changed = json.loads(diff(*builds, "--json").stdout)["functions"][0]
    assert (changed["function"], changed["self"]) == ("work", {"before": 5, "after": 8})


def test_rebuild_with_other_addresses_changes_nothing(plugprof, compile, specimen):
    paths = []
    for level in "-O2", "-O0":
        plugin = compile(tree.TESTS / "specimens/split_plugin.c", level, shared=True,
                         name=f"build{level}/split.so")
        paths.append(plugprof.record(specimen("strict_host"), "-w0", plugin.parent,
                                     options=["--no-cpu"], env={"SPLIT_MS": 1}).path)
    result = json.loads(plugprof.run("diff", "--json", "-m", "alloc_objects", "--plugin=split.so",
                                     "--fail-above=0", *paths).stdout)
    assert result["plugins"] == [{"name": "split.so", "before": 1111, "after": 1111}]
    assert all(each["self"]["before"] == each["self"]["after"] for each in result["functions"])


def save_runs(folder, *transforms):
    folder.mkdir()
    for number, transform in enumerate(transforms):
        player(transform).save(folder / f"{number}.plugprof")
    return folder


@pytest.mark.parametrize("after, status, words", [
    ([490, 510, 500, 505, 495], 0, ""),
    ([640, 660, 650, 655, 645], 1, "more than the 10%"),
    ([450, 750, 500, 700, 600], 2, "too few runs to tell")], ids=["equal", "slower", "noisy"])
def test_repeated_runs_are_judged_with_their_noise(plugprof, tmp_path, after, status, words):
    builds = (save_runs(tmp_path / "before", 500, 495, 505, 490, 510),
              save_runs(tmp_path / "after", *after))

    result = plugprof.run("diff", "--fail-above=10", *builds, status=status)

    assert words in result.stderr and "and 4 more runs" in result.stdout


def test_one_run_of_each_build_is_said_to_be_too_few(diff):
    assert "too few" in diff(player(), player(), "--fail-above=10").stderr


def test_gate_refuses_a_build_that_crashed_early(diff):
    crashed = player(transform=10)
    crashed.crash(11, synthetic.RUN_CODEC, 0)

    assert "SIGSEGV" in diff(player(), crashed, "--fail-above=10", status=2).stderr


def test_gate_refuses_a_build_that_never_loaded_the_plugin(diff):
    without = Synthetic()
    without.cpu("host:main", 100)

    assert "never loaded" in diff(player(), without, "--fail-above=10", status=2).stderr


def test_folder_without_recordings_is_refused(plugprof, tmp_path):
    (tmp_path / "empty").mkdir()

    result = plugprof.run("diff", save_runs(tmp_path / "before", 500), "empty", status=2)

    assert "empty" in result.stderr
