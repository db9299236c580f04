"""The main job: a plugin's CPU and heap profile, in a host that tolerates nothing."""

import re

import pytest

SPLITS = [("strict_host", "split"), ("strict_host", "split_nopic"), ("strict_host32", "split32")]
TWINS = [("strict_host", "twins"), ("strict_host", "twins_nopic"), ("strict_host32", "twins32")]


def assert_split(recording, prefix):
    inner = recording.folded().chain("plugin_main", f"{prefix}_outer", f"{prefix}_inner")
    assert inner.total > 500
    for share in (60, 30, 10):
        leaf = inner.chain(f"{prefix}_inner", f"{prefix}_leaf{share}")
        assert 100 * leaf.total / inner.total == pytest.approx(share, abs=3)


def heap_total(recording, metric, prefix):
    stacks = recording.folded(metric).chain("plugin_main", f"{prefix}_outer", f"{prefix}_alloc_*")
    return stacks.leaf(f"{prefix}_alloc_*").total


@pytest.mark.parametrize("host, plugins", SPLITS)
def test_split_is_measured(any_user, specimen, host, plugins):
    recording = any_user.record(specimen(host), "-cu", "-w20", specimen(plugins))

    assert recording.stdout.endswith("strict_host: done\n")
    assert_split(recording, "alpha")
    assert heap_total(recording, "alloc_objects", "alpha") == 1111
    assert heap_total(recording, "alloc_space", "alpha") == 1527296
    assert heap_total(recording, "peak_space", "alpha") == 1048576
    assert heap_total(recording, "inuse_space", "alpha") == 0


@pytest.mark.parametrize("host, plugins", SPLITS)
def test_four_threads_give_four_times_the_counts(any_user, specimen, host, plugins):
    recording = any_user.record(specimen(host), "-cu", "-w0", "-t4", specimen(plugins),
                                env={"SPLIT_MS": 300})

    assert_split(recording, "alpha")
    assert heap_total(recording, "alloc_objects", "alpha") == 4 * 1111
    assert heap_total(recording, "alloc_space", "alpha") == 4 * 1527296


@pytest.mark.parametrize("host, plugins", TWINS)
def test_twins_at_one_address_get_half_each(plugprof, specimen, host, plugins):
    recording = plugprof.record(specimen(host), "-cuv", "-w0", specimen(plugins),
                                env={"SPLIT_MS": 700})

    alpha_address, omega_address = re.findall(r"plugin_main at (\w+)", recording.stdout)
    assert alpha_address == omega_address
    samples = recording.folded().through("plugin_main")
    for prefix in ("alpha", "omega"):
        assert samples.through(f"{prefix}_outer").total / samples.total == pytest.approx(
            0.5, abs=0.05)
        assert heap_total(recording, "alloc_objects", prefix) == 1111
    assert samples.through("alpha_*").through("omega_*").total == 0


@pytest.mark.parametrize("when", ["recording", "reading"])
def test_plugin_option_keeps_one_plugins_stacks(plugprof, specimen, when):
    option = ["--plugin", "omega.*"]
    recording = plugprof.record(specimen("strict_host"), "-u", "-w50", specimen("twins"),
                                options=option if when == "recording" else [],
                                env={"SPLIT_MS": 100})
    reading = option if when == "reading" else []

    heap = recording.folded("alloc_objects", *reading)
    assert heap.total == heap.through("omega_outer").total == 1111
    samples = recording.folded("samples", *reading)
    assert samples.through("omega_outer").total > 0.9 * samples.total


def test_glob_that_matches_nothing_lists_the_names_seen(plugprof, specimen):
    recording = plugprof.record(specimen("strict_host"), "-u", "-w0", specimen("split"),
                                options=["--plugin", "beta*"], env={"SPLIT_MS": 1})

    assert "beta*" in recording.stderr and "alpha.so" in recording.stderr


def test_report_names_the_plugin_and_its_hottest_line(plugprof, specimen):
    recording = plugprof.record(specimen("strict_host"), "-u", "-w0", specimen("split"),
                                env={"SPLIT_MS": 200})
    report = recording.report()

    assert f"plugprof report {recording.path}" in recording.stderr
    assert re.search(r"alpha\.so .*1,111", report)
    assert re.search(r"alpha_leaf60 .*split_plugin\.c:\d+", report)
    assert re.search(r"alpha_alloc_large .*split_plugin\.c:\d+", report)


@pytest.mark.parametrize("option, absent, present", [("--no-cpu", "samples", "alloc_objects"),
                                                     ("--no-heap", "alloc_objects", "samples")])
def test_one_half_can_be_left_out(plugprof, specimen, option, absent, present):
    recording = plugprof.record(specimen("strict_host"), "-u", "-w0", specimen("split"),
                                options=[option], env={"SPLIT_MS": 100})

    assert recording.folded(present).through("alpha_outer").total > 0
    export = plugprof.run("export", "-f", "folded", "-m", absent, "-o", "-", recording.path)
    assert export.stdout == "" and option in export.stderr


def test_host_finds_nothing_of_ours(any_user, compile, bits):
    host = compile("processes/inheritance.c", bits=bits)

    assert any_user.record(host).stdout == any_user.shell.run(host).stdout


def test_standard_streams_and_status_are_the_hosts(plugprof):
    recording = plugprof.record("sh", "-c", "cat; echo complaint >&2; exit 42", input="text",
                                status=42)

    assert recording.stdout == "text"
    assert recording.stderr.startswith("complaint\n")
