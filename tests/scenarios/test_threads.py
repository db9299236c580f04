"""Threads that are cancelled, ending, cramped or numerous."""

import pytest


def test_allocation_is_no_cancellation_point(plugprof, compile, bits):
    heap = plugprof.record(compile("threads/cancelled.c", bits=bits)).folded("alloc_objects")

    assert heap.leaf("allocate_while_cancelled").total == 200000
    assert heap.leaf("allocate_in_cleanup").total == 10


def test_allocations_in_tls_destructors_are_counted(plugprof, compile, bits):
    heap = plugprof.record(compile("threads/destructors.cpp", bits=bits)).folded("alloc_objects")

    assert heap.leaf("allocate_in_thread_local*").total == 20 * 10
    assert heap.leaf("allocate_in_key_destructor*").total == 20 * 4 * 10


def test_smallest_thread_stack_is_enough(plugprof, compile, bits):
    # The lazy binder saves the vector registers, which alone can overflow such a stack.
    recording = plugprof.record(compile("threads/tiny_stack.c", "-Wl,-z,now", bits=bits))

    assert recording.folded("alloc_objects").chain("fill_stack", "allocate").total == 100


@pytest.mark.parametrize("threads, waves", [(1000, 1), (10, 500)], ids=["together", "in_turn"])
def test_thousands_of_threads(any_user, compile, bits, threads, waves):
    recording = any_user.record(compile("threads/crowd.c", bits=bits), threads, waves)

    heap = recording.folded("alloc_objects")
    assert heap.chain("work", "allocate").total == threads * waves * 10
    assert heap.chain("work", "make_gift").total == threads * waves
    assert recording.folded("inuse_objects").leaf("make_gift").total == 0


def test_threads_that_fill_half_of_a_32_bit_host_all_get_channels(plugprof, compile):
    recording = plugprof.record(compile("threads/crowd.c", bits=32), 4500, 1, options=["--no-cpu"])

    assert recording.folded("alloc_objects").chain("work", "make_gift").total == 4500


def test_blocks_freed_by_another_thread_are_not_live(plugprof, compile, bits):
    recording = plugprof.record(compile("threads/handing_over.c", bits=bits))

    assert recording.folded("alloc_objects").leaf("produce").total == 300000
    assert recording.folded("inuse_objects").leaf("produce").total == 0
    assert recording.folded("peak_space").leaf("produce").total <= (1024 + 2) * 40


def test_plugin_loaded_after_the_main_thread_has_ended(any_user, compile, bits):
    recording = any_user.record(compile("threads/main_leaves.c", bits=bits),
                                compile("loading/plugin.c", shared=True, bits=bits),
                                env={"BURN_MS": 100})

    assert recording.folded("alloc_objects").chain("work", "plugin_main", "*_allocate").total == 100
    assert recording.folded().chain("work", "plugin_main", "plugin_burn").total > 50
