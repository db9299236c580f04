"""Every allocation function, and every kind of allocator behind it."""

import re

import pytest

from support.programs import need_library
from support.tree import TESTS
from support.verdicts import ERRORS, INCOMPLETE, check

BUMP_ALLOCATOR = TESTS / "programs/heap/bump_allocator.c"
SIZES = dict(
    malloc=101, calloc=102, realloc=103, reallocarray=104, posix_memalign=105, memalign=106,
    valloc=107, aligned_alloc=128, new=201, new_array=202, new_sized=203, new_array_sized=204,
    new_nothrow=205, new_array_nothrow=206, new_aligned=207, new_array_aligned=208,
    new_aligned_sized=209, new_array_aligned_sized=210, new_aligned_nothrow=211,
    new_array_aligned_nothrow=212)


def assert_each_function_counted_once(recording):
    sizes = recording.folded("alloc_space").leaf("use_*")
    assert {stack[-1].removeprefix("use_"): size for stack, size in sizes.stacks.items()} == SIZES
    assert recording.folded("alloc_objects").leaf("use_*").total == len(SIZES)
    assert recording.folded("inuse_objects").leaf("use_*").total == 0


def assert_named_and_not_counted(recording):
    assert recording.folded("alloc_objects").through("plugin_allocate").total == 0
    assert "own_allocator" in recording.blind_spots()


def served(output):
    return int(re.search(r"bump allocator served (\d+)", output)[1])


def test_each_allocation_function_is_counted_once(plugprof, compile, bits):
    assert_each_function_counted_once(plugprof.record(compile("heap/families.cpp", bits=bits)))


@pytest.mark.parametrize("how", ["linked", "preloaded"])
@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_hosts_allocator_stays_in_charge(plugprof, compile, allocator, how):
    host = compile("heap/families.cpp", *([need_library(allocator)] if how == "linked" else []))
    # Each makes its allocator speak up on standard error, if it is the one in use.
    environment = {"MALLOC_CONF": "stats_print:true", "MALLOCSTATS": 1}
    if how == "preloaded":
        environment["LD_PRELOAD"] = need_library(allocator)

    recording = plugprof.record(host, env=environment)

    assert_each_function_counted_once(recording)
    assert re.search("jemalloc statistics|MALLOC:", recording.stderr)


@pytest.fixture
def by_own_name(compile):
    """A host with that shared allocator, and a plugin that loses 10 blocks from `function`."""
    return lambda allocator, function, *flags: (
        compile("loading/host.c", "-Wl,--no-as-needed", need_library(allocator)),
        compile("heap/named_allocator_plugin.c", f"-DTAKE={function}", "-Wl,-z,lazy", *flags,
                shared=True))


@pytest.mark.parametrize("how", ["plain", "lazy", "deep_lazy"])
def test_leak_from_the_hosts_mallocx_is_found(plugprof, by_own_name, how):
    host, plugin = by_own_name("libjemalloc.so", "mallocx")

    assert check(plugprof, host, how, plugin, "run", "close", status=ERRORS).lost == (10000, 10)


@pytest.mark.parametrize("allocator, function, flags", [
    ("libmimalloc.so", "mi_zalloc", []), ("libtcmalloc_minimal.so", "tc_malloc", []),
    ("libmimalloc.so", "mi_zalloc", ["-DLOOK_UP"]), ("libjemalloc.so", "mallocx", ["-DLOOK_UP"])])
def test_unseen_calls_of_the_hosts_allocator_are_a_blind_spot(plugprof, by_own_name, allocator,
                                                              function, flags):
    host, plugin = by_own_name(allocator, function, *flags)

    verdict = check(plugprof, host, plugin, "run", "close", status=INCOMPLETE)

    assert verdict.blind_spots == ["own_allocator"]


def test_other_function_of_the_hosts_allocator_is_no_blind_spot(plugprof, by_own_name):
    host, plugin = by_own_name("libtcmalloc_minimal.so", "tc_malloc_size", "-DLOOK_UP")

    assert check(plugprof, host, plugin, "close").blind_spots == []


def test_failed_allocations_behave_and_are_not_counted(plugprof, compile, bits):
    recording = plugprof.record(compile("heap/failures.cpp", bits=bits))

    assert recording.folded("alloc_space").leaf("fail_in_c").total == 300
    assert recording.folded("inuse_space").leaf("fail_in_c").total == 300
    assert recording.folded("alloc_objects").leaf("allocate_afterwards*").total == 100000


def test_realloc_replaces_its_block(plugprof, compile):
    recording = plugprof.record(compile("heap/growing.c"))

    assert recording.folded("alloc_space").leaf("grow").total == 55000
    assert recording.folded("inuse_space").leaf("grow").total == 10000
    assert recording.folded("peak_space").leaf("grow").total == 10000


def test_allocator_linked_into_the_host(plugprof, compile):
    host = compile("loading/host.c", BUMP_ALLOCATOR, "-fno-builtin")

    recording = plugprof.record(host, compile("loading/plugin.c", shared=True), "run")

    assert served(recording.stdout) >= 110
    assert_named_and_not_counted(recording)


@pytest.mark.parametrize("how, flag", [("plain", "-Wl,-Bsymbolic"), ("deep", "-Wl,-z,lazy")],
                         ids=["bound_by_the_linker", "deep_bound"])
def test_plugin_keeps_its_own_allocator(plugprof, compile, how, flag):
    plugin = compile("loading/plugin.c", BUMP_ALLOCATOR, "-fno-builtin", flag, shared=True)

    recording = plugprof.record(compile("loading/host.c"), how, plugin, "run", "close")

    assert served(recording.stdout) == 110
    assert_named_and_not_counted(recording)


def test_lazy_plugin_keeps_its_allocator_after_a_library_with_no_init(plugprof, compile):
    bare = compile("loading/plugin.c", "-nostartfiles", shared=True, name="bare.so")
    plugin = compile("loading/plugin.c", BUMP_ALLOCATOR, "-fno-builtin", "-Wl,-z,lazy", shared=True)

    recording = plugprof.record(compile("loading/host.c"), bare, "deep_lazy", plugin, "run")

    assert served(recording.stdout) == 110


@pytest.mark.parametrize("compiler, sanitizer", [("gcc", "address"), ("gcc", "leak"),
                                                 ("gcc", "undefined"), ("clang", "address")])
def test_sanitized_host_runs(plugprof, shell, compile, compiler, sanitizer):
    host = compile("loading/host.c", f"-fsanitize={sanitizer}", compiler=compiler)
    command = [host, compile("loading/plugin.c", shared=True), "run", "close"]
    if shell.run(*command, status=None).returncode != 0:
        pytest.skip("this sanitizer's runtime does not work on this kernel")

    recording = plugprof.record(*command, env={"BURN_MS": 100})

    assert recording.folded().chain("plugin_main", "plugin_burn").total > 50
    if compiler == "clang":  # It links the allocator into the program, ahead of any preload.
        assert_named_and_not_counted(recording)
    else:
        assert recording.folded("alloc_objects").through("plugin_allocate").total == 110


def test_allocator_preloaded_in_front_of_the_agent_is_a_blind_spot(plugprof, compile):
    recording = plugprof.record("sh", "-c", 'LD_PRELOAD=$0:$LD_PRELOAD exec "$1"',
                                need_library("libjemalloc.so.2"), compile("heap/phases.c"),
                                options=["--no-cpu"])

    assert "libjemalloc.so.2 comes before the agent" in recording.stderr


def test_host_with_a_shared_thread_sanitizer_runs(plugprof, shell, compile):
    host = compile("heap/frames.c", "-fsanitize=thread", compiler="gcc")
    if shell.run(host, status=None).returncode:
        pytest.skip("ThreadSanitizer does not support this kernel's address space")

    recording = plugprof.record(host, options=["--no-cpu"])

    assert recording.folded("alloc_objects").leaf("allocate").total == 2000


def test_inlined_allocator_leaves_the_verdict_incomplete(plugprof, compile):
    plugin = compile("memory/inlined_jemalloc.c", shared=True)

    said = plugprof.run("cycle", plugin, status=24).stderr

    assert "has its own allocator (je_malloc)" in said


def test_inlined_allocator_is_followed_in_the_hosts_wrappers(plugprof, compile):
    verdict = check(plugprof, "--", compile("memory/wrapped_jemalloc.c"),
                    compile("memory/wrapped_jemalloc_user.c", shared=True), status=ERRORS)

    assert [(lost["count"], lost["bytes"]) for lost in verdict.of_kind("heap")] == [(10, 2000)]
    assert verdict.blind_spots == []


def test_copy_of_an_allocator_outside_the_wrappers_is_a_blind_spot(plugprof, compile):
    verdict = check(plugprof, "--", compile("memory/wrapped_jemalloc.c", "-DSTRAY_COPY"),
                    compile("memory/wrapped_jemalloc_user.c", shared=True), status=INCOMPLETE)

    assert "own_allocator" in verdict.blind_spots
