"""The heaps of a Windows program under Wine: exact counts, misuse, crashes and timed calls."""

import json

import pytest

from support.verdicts import ERRORS, INCOMPLETE, check, functions
from support.wine import compile_windows

CORRECT, BAD_FREES_AND_WRITES, NULL_WRITE, FREED_POINTER, ABORT, FAULT_IN_DLLMAIN = range(6)


@pytest.fixture
def command(wine, tmp_path):
    """The command that loads the DLL of that source file, and calls it with the argument."""
    def make(source, loads, argument, *flags, **options):
        return ("wine", compile_windows(tmp_path, "windows/host.c"),
                compile_windows(tmp_path, f"windows/{source}", *flags, shared=True, **options).name,
                loads, argument)
    return make


def by_function(recording, metric, names):
    folded = recording.folded(metric)
    return {name: folded.leaf(name).total for name in names}


def test_every_block_and_reservation_of_a_dll_is_counted(plugprof, command):
    recording = plugprof.record(*command("heaps.c", 1, 4))
    live = dict(keep_malloc=1000, keep_local_alloc=1100, free_calloc=0, grow_by_realloc=130_000,
                fail_to_grow=1400, fill_private_heap=0, keep_in_private_heap=1600, churn=0)
    allocated = live | dict(free_calloc=1200, grow_by_realloc=130_010, fill_private_heap=8_000_000,
                            churn=4 * 1000 * 48)
    mapped = dict(keep_reservation=4 << 16, keep_commit=8192, release_region=0, fill_private_heap=0)

    assert recording.stdout == "done\n"
    assert by_function(recording, "inuse_space", live) == live
    assert by_function(recording, "alloc_space", allocated) == allocated
    assert by_function(recording, "mapped_space", mapped) == mapped
    assert recording.folded("inuse_space").chain("main", "plugin_run", "keep_malloc").total == 1000
    assert not recording.blind_spots() & {"cut_heap_stacks", "unpatched_functions", "windows_heap"}


def test_heaps_that_cannot_be_probed_give_no_clean_verdict(plugprof, command):
    verdict = check(plugprof, "--no-patch", "--", *command("heaps.c", 1, 0), status=INCOMPLETE)

    assert "windows_heap" in verdict.blind_spots


def test_block_from_a_tail_call_is_the_dlls(plugprof, command):
    verdict = check(plugprof, "--", *command("tail_call.c", 2, 100, "-foptimize-sibling-calls"),
                    status=ERRORS)

    assert verdict.lost == (200, 2)
    assert functions(verdict.only()["stack"])[:2] == ["plugin_run", "main"]


def test_correct_dll_sees_no_pad_poison_or_quarantine(plugprof, command):
    verdict = check(plugprof, "--", *command("misuse.c", 2, CORRECT))

    assert verdict.findings == []


def test_bad_frees_and_writes_are_found_where_they_are(plugprof, command):
    verdict = check(plugprof, "--", *command("misuse.c", 1, BAD_FREES_AND_WRITES), status=ERRORS)

    assert {functions(each["stack"])[0]: each["kind"] for each in verdict.findings} == dict(
        free_twice="double_free", free_the_middle="invalid_free", free_a_static="invalid_free",
        free_to_another_heap="mismatched_free", write_past_the_end="overflow",
        write_after_free="use_after_free")
    assert len(verdict.findings) == 6


@pytest.mark.parametrize("fault, status, kind, function, words", [
    (NULL_WRITE, 5, "crash", "write_to_null", "an access violation"),
    (FREED_POINTER, 5, "use_after_free", "follow_freed_pointer", "a block of 90 bytes"),
    (ABORT, 3, "crash", "give_up", "abort"),
    (FAULT_IN_DLLMAIN, ERRORS, "crash", "write_to_null", "which the system caught")])
def test_crash_in_a_dll_fails_the_check_with_its_place(plugprof, command, fault, status, kind,
                                                       function, words):
    """The status is the host's own if that has died: the low byte of the exception's code."""
    [finding] = check(plugprof, "--", *command("misuse.c", 1, fault), status=status).of_kind(kind)

    assert functions(finding["stack"])[0] == function
    assert words in finding["message"]


def test_timed_calls_keep_their_arguments_registers_and_exceptions(plugprof, command):
    recording = plugprof.record(*command("timed.cpp", 1, 20_000, "-fms-extensions", pdb=True),
                                options=["--calls", "timed_*"])
    rows = json.loads(recording.report("--json"))["calls"]

    assert recording.stdout == "done\n"
    assert {row["function"].removeprefix("timed_"): (row["count"], row["unfinished"])
            for row in rows} == {
        "arguments": (10, 0), "variadic": (10, 0), "thrower": (10, 10), "catcher": (10, 0),
        "fault": (10, 10), "raiser": (10, 10), "finally": (20, 20), "except": (20, 0),
        "jumper": (10, 10), "backtrace": (10, 0), "allocator": (10, 0),
        "recursion": (20_001, 20_001 - 128)}
    assert "untimed_calls" in recording.blind_spots()
