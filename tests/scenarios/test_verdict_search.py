"""Which pointers hold a block under each malloc, and whose block a tail call makes."""

import pytest

from support.programs import need_library
from support.verdicts import ERRORS, INCOMPLETE, check, functions

ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libtcmalloc.so.4",
              "libmimalloc.so.2"]


@pytest.fixture
def on_allocator(compile):
    def command(allocator):
        return (compile("search/host.c", "-Wl,--no-as-needed", need_library(allocator)),
                compile("search/blocks.c", shared=True))
    return command


@pytest.fixture
def jumping(compile):
    def command(*flags, bits=64):
        library = compile("search/library.c", shared=True, bits=bits, name="libsum.so")
        return (compile("search/host.c", "-Wl,--no-as-needed", library, bits=bits),
                compile("search/jumps.c", "-foptimize-sibling-calls", *flags, shared=True,
                        bits=bits))
    return command


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_whole_leak_is_found_under_another_malloc(plugprof, on_allocator, allocator):
    verdict = check(plugprof, "--", *on_allocator(allocator), "lose", "keep_packed", status=ERRORS)

    assert (verdict.lost, verdict.blind_spots) == ((100_000, 100), [])


def test_freed_memory_of_a_forked_worker_holds_nothing(plugprof, compile):
    verdict = check(plugprof, "--", compile("search/worker.c"),
                    compile("search/blocks.c", shared=True), status=ERRORS)

    assert sum(finding["bytes"] for finding in verdict.of_kind("heap")) == 20_000


@pytest.mark.parametrize("name, size", [("keep_packed", 900), ("keep_past_header", 4000)])
def test_unaligned_pointers_hold_their_blocks(plugprof, compile, name, size):
    verdict = check(plugprof, "--", compile("search/host.c"),
                    compile("search/blocks.c", shared=True), name)

    assert verdict.of_kind("heap") == []
    assert verdict.json["plugins"][0]["held_bytes"] == size


def test_place_where_strtok_stopped_does_not_hold_its_string(plugprof, compile):
    verdict = check(plugprof, "--strict", "--", compile("search/host.c"),
                    compile("search/blocks.c", shared=True), "lose_tokens", status=ERRORS)

    assert sum(finding["bytes"] for finding in verdict.of_kind("heap")) == 100 * len("key=value\0")
    assert verdict.json["plugins"][0]["held_bytes"] == 0


@pytest.mark.parametrize("bits, flags", [
    (64, []), (64, ["-fno-plt"]), (32, ["-fno-plt"]), (32, ["-fno-pic", "-Wl,-z,notext"])])
def test_tail_call_into_any_library_keeps_its_plugin(plugprof, jumping, bits, flags):
    verdict = check(plugprof, "--", *jumping(*flags, bits=bits), "to_library", "to_malloc",
                    status=ERRORS)

    blocks = {name: finding["bytes"] // finding["count"] for finding in verdict.of_kind("heap")
              for name in functions(finding["stack"]) if name.startswith("to_")}
    assert (blocks, verdict.blind_spots) == ({"to_library": 36, "to_malloc": 50}, [])


def test_unpatched_tail_calls_are_a_blind_spot(plugprof, jumping):
    command = *jumping(), "to_library"

    assert check(plugprof, "--no-patch", "--", *command,
                 status=INCOMPLETE).blind_spots == ["tail_calls"]
    assert plugprof.record(*command, options=["--no-cpu"]).blind_spots() == {"tail_calls"}
