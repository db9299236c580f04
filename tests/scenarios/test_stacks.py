"""Stacks that mislead an unwinder, change abruptly, or are too deep."""

import os
from collections import Counter

import pytest

MAX_DEPTH = 512
SOUND_CASES = ["bad_fp", "altstack"]
WILD_CASES = ["wrong_cfi", "loop_cfi", "no_cfi", "context"]


def test_wild_stacks_keep_their_work_and_cuts_are_marked(any_user, specimen):
    recording = any_user.record(specimen("strict_host"), "-p", "-w0", specimen("wild_stack"))
    heap, samples = recording.folded("alloc_objects"), recording.folded()
    unsampled_ms = recording.folded("cpu").leaf("[unsampled]").total / 1e6

    assert recording.stdout.count("survived") == 6
    for case in SOUND_CASES + WILD_CASES:
        assert heap.leaf(f"work_{case}").total == 100
        # Of 200 ms. While a hypervisor holds the CPU no sample is taken, and that must show.
        charged = samples.through(f"work_{case}").total
        assert 120 <= charged <= 240 and charged + unsampled_ms >= 160
    for case in SOUND_CASES:
        assert heap.through("plugin_main", f"run_{case}", f"work_{case}").total == 100
    for stacks in (heap, samples):
        # A makecontext stack has a root of its own, so it is not cut.
        cut = stacks.through("work_*_cfi").without("plugin_main")
        assert cut.total > 0
        assert {stack[0] for stack in cut.stacks} == {"[truncated]"}


def test_stacks_are_right_after_longjmp_and_exceptions(plugprof, compile, bits):
    heap = plugprof.record(compile("stacks/jumping.cpp", bits=bits)).folded("alloc_objects")

    assert heap.chain("main", "land*", "allocate*").total == 200
    for function in ("jump_out", "throw_out"):
        for depth in range(7):
            assert heap.chain("main", "land*", *[f"{function}*"] * (depth + 1),
                              "allocate*").total == len(range(depth, 100, 7))


def test_stacks_that_differ_only_far_from_the_leaf_stay_apart(plugprof, compile, bits):
    heap = plugprof.record(compile("stacks/branching.c", bits=bits)).folded("alloc_objects")

    assert list(heap.through("main", "allocate").stacks.values()) == [1] * 4096


@pytest.mark.parametrize("seed, flag", [(1, "-fomit-frame-pointer"), (2, "-fno-omit-frame-pointer"),
                                        (3, "-O0")])
def test_random_stacks_are_the_programs_own(plugprof, compile, bits, seed, flag):
    recording = plugprof.record(compile("stacks/wandering.c", flag, bits=bits), seed,
                                options=["--no-cpu"])

    found = Counter()
    for stack, count in recording.folded("alloc_objects").leaf("allocate").stacks.items():
        found[";".join(name for name in stack if name == "main" or name[:5] == "step_")] += count
    assert found == Counter(recording.stdout.split())


def test_fiber_stack_that_was_unmapped_is_not_read_again(plugprof, compile, bits):
    recording = plugprof.record(compile("stacks/passing_fibers.c", bits=bits))

    heap = recording.folded("alloc_objects")
    assert heap.chain("fiber", "allocate").total == 3000
    assert heap.chain("run_thread", "allocate").total == 1000


def test_stack_just_within_the_limit_is_whole(plugprof, compile):
    depth = MAX_DEPTH - 10
    recording = plugprof.record(compile("stacks/deep.c"), depth)

    whole = ["main", *["descend"] * depth]
    assert recording.folded("alloc_objects").chain(*whole, "allocate").total == 100
    assert recording.folded().chain(*whole, "burn").total > 50


@pytest.mark.parametrize("depth", [MAX_DEPTH, 100000])
def test_stack_past_the_limit_keeps_its_leaf_end_and_is_marked(plugprof, compile, depth):
    recording = plugprof.record(compile("stacks/deep.c"), depth)
    heap = recording.folded("alloc_objects").leaf("allocate")
    samples = recording.folded().leaf("burn")

    assert heap.total == 100 and samples.total > 50
    for stack in [*heap.stacks, *samples.stacks]:
        assert stack[0] == "[truncated]"
        assert len(stack[1:]) == MAX_DEPTH
    assert "[truncated]" in recording.report()


def test_samples_within_vfork_reach_their_caller(plugprof, compile):
    recording = plugprof.record(compile("stacks/spawner.c"), options=["-F", 5000])

    within = recording.folded().leaf("*vfork")
    if not within.total and os.geteuid() != 0:
        pytest.skip("this user may not sample system calls")
    assert within.through("main").total == within.total > 0
