"""Mappings, resident size, linked-in allocators and the user's own."""

import json
import time

import pytest

from support.api import build_plugin
from support.programs import need_library
from support.running import wait_until
from support.verdicts import ERRORS, INCOMPLETE, check, functions

PAGE, MIB = 4096, 1 << 20
OWN_FUNCTIONS = ["--alloc-function", "arena_take:2", "--free-function", "arena_give_back:2"]
STANDARD = ["malloc", "calloc", "realloc", "free", "posix_memalign", "aligned_alloc", "memalign",
            "valloc", "malloc_usable_size"]


def by_leaf(folded):
    sums = {}
    for stack, value in folded.stacks.items():
        sums[stack[-1]] = sums.get(stack[-1], 0) + value
    return sums


def lost_by_function(verdict):
    return {functions(finding["stack"])[0]: finding["bytes"] for finding in verdict.of_kind("heap")}


def test_live_anonymous_mappings_are_counted_by_stack(plugprof, compile, bits):
    recording = plugprof.record(compile("loading/host.c", bits=bits),
                                compile("memory/mapper.c", shared=True, bits=bits), "run")

    assert by_leaf(recording.folded("mapped_space").through("plugin_main")) == {
        "map_ten_pages": 10 * PAGE, "map_and_punch_hole": 5 * PAGE, "reserve": 12 * PAGE,
        "commit": 4 * PAGE, "map_and_grow": 7 * PAGE}
    assert recording.blind_spots() == set()
    assert "Bytes mapped at the end by function" in recording.report()


@pytest.fixture
def grow(plugprof, compile, tmp_path):
    """Records a host that grows by 64 MiB and then waits until that has been sampled."""
    def growth():
        result = plugprof.run("report", "--json", "run.plugprof", status=None)
        return result.returncode == 0 and [
            process for process in json.loads(result.stdout)["memory"]
            if process["growth"] >= 64 * MIB]

    def run(how, *options):
        host = plugprof.start("record", "-o", "run.plugprof", *options, "--",
                              compile("loading/host.c"), compile("memory/mapper.c", shared=True),
                              "run", "wait", env={"HOW": how})
        assert host.read_line() == "ready\n"
        wait_until(lambda: time.sleep(0.2) or growth(), "a sample")
        host.finish(input="\n")
        return plugprof.open("run.plugprof"), growth()[0]
    return run


def test_growth_is_explained_by_blocks_and_mappings(grow):
    recording, process = grow("known")

    assert process["in_blocks"] // MIB == 40
    assert 24 * MIB - MIB // 4 <= process["in_mappings"] <= 24 * MIB
    assert process["unexplained"] < 2 * MIB
    assert process["samples"][0]["resident"] < 16 * MIB < 64 * MIB < process["peak_resident"]
    assert recording.blind_spots() == {"mapped_by_plugin"}
    assert "UNEXPLAINED" in recording.report()


def test_large_unexplained_growth_is_a_blind_spot(grow):
    recording, process = grow("hidden")

    assert process["unexplained"] > 63 * MIB
    assert recording.blind_spots() == {"unexplained_memory"}


def test_pages_of_a_shared_file_are_no_growth(grow):
    recording, process = grow("shared")

    assert process["growth"] < 68 * MIB < 160 * MIB < process["peak_resident"]
    assert recording.blind_spots() == set()


def test_growth_is_not_explained_without_heap_data(grow):
    recording, process = grow("known", "--no-heap")

    assert (process["in_blocks"], process["in_mappings"], process["unexplained"]) == (None,) * 3
    assert recording.blind_spots() == set()
    assert "unknown" in recording.report()


@pytest.mark.parametrize("arena", ["MALLOCED", "MAPPED", "STATIC"])
def test_own_allocator_counts_its_blocks_and_not_its_arena(plugprof, compile, bits, arena):
    plugin = compile("memory/arena.c", f"-D{arena}", "-DLEAK", shared=True, bits=bits)

    recording = plugprof.record(compile("loading/host.c", bits=bits), plugin, "run",
                                options=OWN_FUNCTIONS)

    made = recording.folded("alloc_space").through("plugin_main")
    assert {stack[stack.index("plugin_main") + 1:]: size
            for stack, size in made.stacks.items()} == {
        ("scratch", "take"): 3200, ("remember", "take"): 10000, ("use_malloc",): 33}
    live = recording.folded("inuse_space").through("plugin_main")
    assert live.total == live.chain("remember", "take").total == 10000
    assert recording.folded("mapped_space").through("plugin_main").total == 0


@pytest.mark.parametrize("arena", ["MALLOCED", "MAPPED", "STATIC"])
@pytest.mark.parametrize("told", [False, True], ids=["probed", "told"])
def test_own_allocators_blocks_get_verdicts(plugprof, compile, arena, told):
    def verdict(*flags, **options):
        plugin, _ = build_plugin(compile, plugprof, "memory/arena.c", f"-D{arena}", *flags,
                                 *["-DTOLD"] * told)
        return check(plugprof, "--strict", *([] if told else OWN_FUNCTIONS), "--",
                     compile("loading/host.c"), plugin, "run", "close", **options)

    assert verdict().findings == []
    if arena != "STATIC":  # which goes with the plugin
        leaky = verdict("-DLEAK", status=ERRORS)
        assert leaky.lost == (10000, 50)
        assert "remember" in functions(leaky.only()["stack"])


def test_function_that_matches_nothing_is_a_blind_spot(plugprof, compile):
    recording = plugprof.record(compile("loading/host.c"), options=["--alloc-function", "ns::take"])

    assert recording.blind_spots() == {"unmatched_function"}


@pytest.mark.parametrize("options, cause", [
    (["--allocators", "apr,ngnix"], "'ngnix' is not a known allocator"),
    (["--allocators", ""], "not a known allocator"),
    (["--alloc-function", "take:0"], "counts the arguments from 1"),
    (["--free-function", "drop"], "goes with --alloc-function"),
    (["--alloc-function", "f", "--free-function", "f"], "a second time"),
    (["--allocators", "auto", "--no-heap"], "drop --no-heap")])
def test_bad_allocator_option_is_refused(plugprof, options, cause):
    result = plugprof.run("record", *options, "--", "true", status=None)

    assert result.returncode != 0 and cause in result.stderr


@pytest.fixture
def linked(compile, shell, tmp_path):
    """`linked(how, *flags)` is the command of a host and a plugin, one with an allocator in it."""
    (tmp_path / "exports").write_text("{ global: plugin_main; local: *; };")
    private = ["-lm", "-lstdc++", f"-Wl,--version-script={tmp_path / 'exports'},-z,nodelete"]

    def command(how, *flags):
        host, plugin = [], []
        if how == "jemalloc_in_host":
            host = ["-Wl,-u,malloc", need_library("libjemalloc.a"), "-lm", "-lstdc++"]
        elif how == "tcmalloc_in_host":
            host = ["-Wl,-u,malloc", need_library("libtcmalloc_minimal.a"), "-lm", "-lstdc++"]
        elif how == "jemalloc_in_plugin":
            plugin = [need_library("libjemalloc_pic.a"), *private]
        elif how == "prefixed_jemalloc":
            shell.run("objcopy", *(f"--redefine-sym={name}=_rjem_{name}" for name in STANDARD),
                      need_library("libjemalloc_pic.a"), "prefixed.a")
            plugin = [*(f"-D{name}=_rjem_{name}" for name in STANDARD), tmp_path / "prefixed.a",
                      *private]
        else:
            plugin = [*(f"-D{name}=mi_{name}" for name in STANDARD),
                      need_library("libmimalloc.so"), "-Wl,-z,nodelete"]
        return ["env", "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=16384",
                compile("loading/host.c", *host),
                compile("memory/linked.c", *plugin, *flags, shared=True), "run"]
    return command


@pytest.mark.parametrize("how", ["jemalloc_in_host", "tcmalloc_in_host", "jemalloc_in_plugin",
                                 "prefixed_jemalloc", "mimalloc_beside_plugin"])
def test_linked_allocators_blocks_are_counted(plugprof, linked, how):
    recording = plugprof.record(*linked(how, "-DLEAK"), options=["--no-cpu", "--allocators=auto"])

    assert by_leaf(recording.folded("alloc_space").through("plugin_main")) == {
        "scratch": 106_000, "remember": 2_000_000}
    assert by_leaf(recording.folded("inuse_space").through("plugin_main")) == {
        "remember": 2_000_000}
    assert recording.folded("mapped_space").through("plugin_main").total == 0
    assert recording.blind_spots() == set()


def test_blocks_of_an_allocator_in_the_plugin_get_a_verdict(plugprof, linked):
    clean = check(plugprof, "--", *linked("prefixed_jemalloc"))
    leaky = check(plugprof, "--", *linked("prefixed_jemalloc", "-DLEAK"), status=ERRORS)

    assert clean.of_kind("heap") == []
    assert lost_by_function(leaky) == {"remember": 2_000_000}


def test_host_with_its_own_malloc_is_not_called_clean(plugprof, linked):
    verdict = check(plugprof, "--", *linked("jemalloc_in_host", "-DLEAK"), status=INCOMPLETE)

    [plugin] = verdict.json["plugins"]
    assert set(verdict.blind_spots) == {"foreign_allocator", "unchecked_heap"}
    assert plugin["lost_bytes"] + plugin["held_bytes"] == 2_000_000


@pytest.mark.parametrize("how", ["jemalloc_in_host", "tcmalloc_in_host"])
def test_verdict_says_that_misuse_was_not_looked_for(plugprof, linked, how):
    verdict = check(plugprof, "--", *linked(how), status=INCOMPLETE)

    assert "unchecked_heap" in verdict.blind_spots and "not looked for" in verdict.text


@pytest.mark.parametrize("flags, options, remedy", [
    ([], [], "--allocators auto"), (["-s"], ["--allocators", "auto"], "not stripped")],
    ids=["not_followed", "stripped"])
def test_unseen_allocator_shows_as_unknown(plugprof, linked, flags, options, remedy):
    recording = plugprof.record(*linked("prefixed_jemalloc", *flags),
                                options=["--no-cpu", *options])

    [plugin] = json.loads(recording.report("--json"))["plugins"]
    [row] = [line for line in recording.report().splitlines() if line.startswith("  linked.so")]
    assert "own_allocator" in recording.blind_spots() and remedy in recording.stderr
    assert not plugin["heap_measured"]
    assert "unknown" in row and " 0 B" not in row
