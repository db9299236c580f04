"""Heap accounting: order between threads, peaks, sampling, rotation and damage."""

import math

import pytest

from support.running import wait_until


def test_blocks_that_change_hands_between_threads_are_all_freed(plugprof, compile):
    recording = plugprof.record(compile("heap/handover.c"), options=["--no-cpu"])

    assert recording.folded("alloc_objects").leaf("make_block").total == 800_000
    live = recording.folded("inuse_objects")
    assert (live.leaf("make_block").total, live.leaf("keep_block").total) == (0, 7)


def test_peak_holds_what_was_live_then(plugprof, compile):
    recording = plugprof.record(compile("heap/phases.c"), options=["--no-cpu"])

    peak = recording.folded("peak_space")
    assert [peak.leaf(f"{name}_block").total for name in ("early", "steady", "late", "brief")] == [
        0, 1_000_000, 4_000_000, 0]
    assert recording.folded("inuse_space").leaf("*_block").total == 1_000_000
    assert recording.folded("temp_objects").leaf("brief_block").total == 500


def test_programs_that_run_in_turn_do_not_add_up_to_a_peak(plugprof, compile):
    recording = plugprof.record("sh", "-c", '"$0"; "$0"; "$0"; :', compile("heap/phases.c"),
                                options=["--no-cpu"])

    assert recording.folded("peak_space").leaf("*_block").total == 5_000_000
    assert recording.folded("inuse_space").leaf("*_block").total == 3_000_000


def test_stale_return_addresses_do_not_pass_for_the_stack(plugprof, compile, bits):
    recording = plugprof.record(compile("heap/frames.c", bits=bits), options=["--no-cpu"])

    blocks = recording.folded("alloc_objects")
    assert blocks.chain("main", "shallow", "variable", "allocate").total == 1000
    assert blocks.chain("main", "deep", "padded", "variable", "allocate").total == 1000


@pytest.mark.parametrize("interval", [1024, 65536])
def test_sampled_heap_is_an_unbiased_estimate(plugprof, workload, interval):
    recording = plugprof.record(workload("alloc_storm"), 2, 1_000_000,
                                options=["--no-cpu", "--heap-sample", interval])

    truth = dict(pair.split("=") for pair in recording.stdout.split())
    objects, space = int(truth["allocations"]), int(truth["bytes"])
    # Six standard errors. That of the count is wider, since a 16-byte block stands for so many.
    assert recording.folded("alloc_space").leaf("storm_leaf").total == pytest.approx(
        space, abs=6 * math.sqrt(space * interval))
    assert recording.folded("alloc_objects").leaf("storm_leaf").total == pytest.approx(
        objects, abs=6 * math.sqrt(objects * interval / 16))
    assert recording.folded("inuse_space").leaf("storm_leaf").total == 0
    assert "estimate" in recording.report()


def test_each_rotated_file_is_complete_in_itself(plugprof, compile, tmp_path):
    process = plugprof.start("record", "-o", "run.plugprof", "--rotate", "0.2", "--keep", "3",
                             compile("heap/phases.c"), "forever")
    wait_until(lambda: any(path.name > "run.0005" for path in tmp_path.glob("run.*")), "five files")
    process.finish()

    files = sorted(tmp_path.glob("run.*"))
    assert len(files) == 3
    for recording in map(plugprof.open, files):
        assert recording.is_complete()
        assert recording.folded("inuse_space").chain("main", "steady_block").total == 1_000_000
        assert recording.folded("alloc_objects").leaf("steady_block").total == 0
        assert recording.folded("peak_space").leaf("late_block").total == 0
    assert plugprof.open(files[0]).folded("alloc_objects").leaf("brief_block").total > 0


@pytest.mark.parametrize("target", ["rings", "session"])
@pytest.mark.parametrize("seed", [1, 2])
def test_host_that_scribbles_on_shared_memory_is_reported(plugprof, compile, seed, target):
    recording = plugprof.record(compile("heap/scribbler.c"), seed, target, options=["--no-cpu"])

    assert recording.stdout == "survived\n"
    assert recording.blind_spots() & {"damaged_events", "dropped_events"}


def test_file_and_memory_follow_stacks_not_events(plugprof, shell, compile, workload, tmp_path):
    host = compile("heap/ten_stacks.c")

    def cost(count):
        shell.run(workload("rusage"), "usage", plugprof.program, "record", "--no-cpu",
                  "-o", f"{count}.plugprof", host, count)
        recording = plugprof.open(f"{count}.plugprof")
        assert recording.folded("alloc_objects").leaf("allocate").total == count
        return recording.path.stat().st_size, int((tmp_path / "usage").read_text().split()[2])

    (few_bytes, few_kib), (many_bytes, many_kib) = cost(10**6), cost(10**8)

    # The timeline grows with the duration, by a few bytes a slice.
    assert many_bytes < few_bytes + 100_000
    assert many_kib < few_kib + 8192
