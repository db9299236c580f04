"""What a verdict finds, what it must not, and when it says that it could not look."""

import functools
import re

import pytest

from support.programs import compile_program, need_library, need_namespaces
from support.verdicts import ERRORS, INCOMPLETE, check, cycle, functions


@pytest.fixture(scope="session")
def built(public):
    """`built("plugin.c", bits, shared=True)`, compiled once for all these tests."""
    return functools.cache(lambda source, bits=64, shared=False: compile_program(
        public / "unload", f"unload/{source}", bits=bits, shared=shared))


@pytest.fixture
def call(plugprof, built, bits):
    """The verdict of `cycle` on one function of the plugin."""
    def run(function, cycles=3, status=ERRORS):
        return cycle(plugprof, "-n", cycles, "--call", function, built("plugin.c", bits, True),
                     status=status)
    return run


@pytest.fixture
def scene(plugprof, built, bits):
    """The verdict of `check` on one scene of the host."""
    def run(name, *arguments, **options):
        return check(plugprof, built("host.c", bits), name, built("plugin.c", bits, True),
                     *arguments, **options)
    return run


@pytest.mark.parametrize("function", [
    "lose_block", "keep_in_static", "keep_in_thread_local", "lose_by_freeing_the_holder",
    "lose_by_shrinking_the_holder", "lose_block_in_mapping", "lose_with_its_key"])
def test_block_is_lost_on_each_load(call, function):
    [finding] = call(function).of_kind("heap")

    assert (finding["bytes"], finding["count"], finding["every_load"]) == (3000, 3, True)
    assert finding["stack"][0]["function"] == function


def test_huge_and_aligned_blocks_are_lost(call):
    verdict = call("lose_huge_and_aligned")

    # In 32 bits, some number or text is bound to look like a pointer into 40 MiB.
    assert sum(finding["bytes"] for finding in verdict.of_kind("heap")) == 3 * ((40 << 20) + 4096)


def test_loss_on_one_load_says_so(call):
    finding = call("lose_once").only()

    assert (finding["message"], finding["every_load"]) == ("1,000 B lost once in 3 loads", False)


def test_ring_is_one_finding_with_its_static(call):
    finding = call("lose_ring").only()

    assert (finding["bytes"], finding["count"], finding["indirect_count"]) == (2880, 30, 27)
    assert "the static `kept` held it until the unload" in finding["notes"]


@pytest.mark.parametrize("function, size", [
    ("leave_ends_of_mapping", 2), ("leave_grown_mapping", 8), ("leave_one_of_two_segments", 5)])
def test_mapping_counts_what_is_still_mapped(call, function, size):
    finding = call(function).only()

    assert (finding["kind"], finding["bytes"]) == ("mapping", 3 * size * 4096)


def test_descriptors_of_every_kind_are_found(call):
    verdict = call("leave_nine_descriptors")

    assert sum(finding["count"] for finding in verdict.of_kind("fd")) == 27
    assert "1 stream left open" in verdict.text


def test_pseudo_terminals_are_found(call):
    assert sum(finding["count"] for finding in call("leave_three_terminals").of_kind("fd")) == 9


@pytest.mark.parametrize("function, kind, words", [
    ("leave_thread", "thread", "sleep_for_ever"), ("leave_key", "tls_key", "forget_value"),
    ("leave_timer", "timer", "tick"), ("leave_handler", "signal_handler", "SIGUSR1"),
    ("leave_thread_unjoined", "thread", "never joined"),
    ("leave_variable", "callback", "PLUGIN_TOKEN"), ("leave_on_exit", "callback", "say_goodbye"),
    ("leave_buffer", "callback", "spare_room"), ("leave_signal_stack", "callback", "spare_room"),
    ("leave_cookie_stream", "callback", "read_nothing")])
def test_resource_is_found_with_its_stack(call, function, kind, words):
    verdict = call(function, cycles=1, status=139 if function == "leave_on_exit" else ERRORS)
    [finding] = verdict.of_kind(kind)

    assert (finding["severity"], finding["stack"][0]["function"]) == ("error", function)
    assert words in " ".join([finding["message"], *finding["notes"]])
    assert "secret" not in verdict.text


def test_key_is_found_before_its_destructor_crashes_the_host(scene):
    assert scene("ending_a_thread_after", "leave_key", status=139).only()["kind"] == "tls_key"


@pytest.mark.parametrize("function", [
    "close_in_every_way", "join_threads", "take_everything_back", "use_libc", "miss_a_library",
    "lend_and_take_back"])
def test_tidy_function_has_no_finding(call, function):
    assert call(function, status=0).findings == []


@pytest.mark.parametrize("name", [
    "holding_in_a_block", "holding_in_shared_memory", "holding_a_mapping", "releasing_later",
    "juggling", "two_handles", "holding_where_forks_do_not_see", "holding_in_its_own_break"])
def test_what_the_host_holds_or_releases_is_no_finding(scene, name):
    assert scene(name).findings == []


@pytest.mark.parametrize("name", ["holding_the_middle", "holding_on_the_stack"])
def test_doubtful_pointer_gives_only_a_warning(scene, name):
    verdict = scene(name)

    assert (verdict.only()["severity"], verdict.lost) == ("warning", (0, 0))


@pytest.mark.parametrize("name, loads", [("busy", 3), ("deep_bound", 1), ("never_unloading", 1),
                                         ("leaving_quickly", 1)])
def test_loss_is_found_in_any_host(scene, name, loads):
    verdict = scene(name, "lose_block", status=ERRORS)

    assert verdict.json["complete"] and verdict.lost == (1000 * loads, loads)


def test_deep_bound_plugin_has_its_descriptors_watched(scene):
    assert scene("deep_bound", "make_descriptor", status=ERRORS).only()["kind"] == "fd"


def test_host_whose_main_thread_has_left_gets_its_verdict(plugprof, built):
    host = [built("host.c"), "without_main_thread", built("plugin.c", 64, True)]

    assert check(plugprof, *host, "lose_block", status=ERRORS).lost == (3000, 3)
    assert len(check(plugprof, *host, "make_descriptor", status=ERRORS).of_kind("fd")) == 1


def test_plugin_that_stays_may_keep_what_it_has(scene):
    verdict = scene("never_unloading", "keep_in_static")

    assert (verdict.findings, verdict.json["plugins"][0]["held_bytes"]) == ([], 1000)
    assert scene("never_unloading", "make_descriptor").only()["severity"] == "note"


def test_block_in_another_plugin_is_lost_with_that_plugin(scene, built, bits):
    other = built("other.c", bits, True)

    assert scene("passing_to_another", other, env={"KEEP_OTHER": 1}).findings == []
    assert scene("passing_to_another", other, status=ERRORS).lost == (1000, 1)


def test_thread_local_of_another_plugin_holds_a_block(scene, built, bits):
    verdict = scene("passing_to_a_thread_local", built("other.c", bits, True))

    assert (verdict.findings, verdict.plugin(built("plugin.c", bits, True).name)["held_bytes"]) == (
        [], 1000)


def test_number_in_a_table_of_the_loader_hides_no_leak(scene, built, bits):
    other = built("other.c", bits, True)

    assert scene("matching_a_number_of_the_loader", other, status=ERRORS).lost == (1000, 1)


def test_exit_handlers_that_have_run_hide_no_leak(plugprof, built):
    verdict = cycle(plugprof, "-n2", "--call", "lose_after_exit_handlers",
                    built("plugin.c", 64, True), status=ERRORS)

    assert verdict.lost == (16 * 20000, 20000)


def test_static_of_the_host_is_named_with_its_file(plugprof, built):
    verdict = check(plugprof, built("host.c"), "holding_in_a_named_static",
                    built("plugin.c", 64, True))

    assert "`host_cursor` in host" in verdict.text


def test_dependency_counts_only_if_it_unloads(plugprof, compile, built):
    dependency = built("plugin.c", 64, True)
    user = compile("unload/other.c", "-Wl,--no-as-needed", dependency, shared=True)
    host = compile("unload/host.c", "-Wl,--no-as-needed", dependency)

    verdict = cycle(plugprof, "-n3", "--call", "keep_in_static", user, status=ERRORS)
    assert verdict.plugin("other.so")["lost_bytes"] == 3000
    assert check(plugprof, host, "cycles", user, "keep_in_static").findings == []
    assert check(plugprof, "--plugin", "plugin.so", host, "cycles", user, "lose_block",
                 status=ERRORS).lost == (3000, 3)


def test_block_that_grows_in_a_dependency_that_stays_is_a_warning(plugprof, compile):
    dependency = compile("unload/plugin.c", "-Wl,-z,nodelete", shared=True)
    user = compile("unload/other.c", "-Wl,--no-as-needed", "-DCALLS=grow_in_static", dependency,
                   shared=True)
    finding = cycle(plugprof, "-n3", user).only()

    assert (finding["kind"], finding["severity"], finding["bytes"]) == ("growth", "warning", 3000)


def test_pin_by_flag_or_by_another_library_is_explained(scene, compile, built, bits):
    user = compile("unload/other.c", "-Wl,--no-as-needed", built("plugin.c", bits, True),
                   shared=True, bits=bits, name="user.so")

    assert "RTLD_NODELETE" in scene("with_nodelete").only()["message"]
    assert "user.so needs it" in scene("closing_before_its_user", user).only()["message"]


@pytest.mark.parametrize("function, kind, words", [
    ("lock_in_dead_static", "teardown_order", "a static that is already destroyed"),
    ("lock_in_freed_block", "teardown_order", "a block that has been freed"),
    ("leave_std_thread", "thread", "still running")])
def test_mistake_in_cxx_is_found(plugprof, built, function, kind, words):
    verdict = cycle(plugprof, "-n1", "--call", function, built("statics.cpp", 64, True),
                    status=ERRORS)
    [finding] = verdict.of_kind(kind)

    assert words in finding["message"] and finding["severity"] == "error"
    if function == "lock_in_dead_static":
        assert any("registry" in name for name in functions(finding["other_stack"]))


def test_bare_static_mutex_may_be_locked_late(plugprof, built):
    library = built("statics.cpp", 64, True)

    assert cycle(plugprof, "--call", "lock_bare_mutex", library).findings == []


def test_pool_of_a_static_libstdcxx_is_named(plugprof, compile):
    library = compile("unload/statics.cpp", "-static-libstdc++", "-Wl,--exclude-libs,ALL",
                      shared=True)

    assert "exception pool" in cycle(plugprof, library, status=ERRORS).only()["notes"][-1]


def test_crash_is_told_with_its_cycle_and_keeps_earlier_verdicts(plugprof, built):
    verdict = cycle(plugprof, "--call", "crash_on_third_load", "--call", "lose_block",
                    built("plugin.c", 64, True), status=134)

    assert re.search(r"cycle 3 of 5, while calling crash_on_third_load: .*SIGABRT", verdict.text)
    assert verdict.lost == (2000, 2)


def test_plugin_that_a_child_inherits_is_unloaded_twice(scene):
    [plugin] = scene("forking").json["plugins"]

    assert (plugin["loads"], plugin["unloads"], plugin["findings"]) == (2, 2, [])


def test_host_with_one_thread_needs_no_clone(scene):
    assert scene("forbidding_clone").json["plugins"][0]["held_bytes"] == 1000


@pytest.mark.parametrize("name, spot", [
    ("running_another_program", "not_scanned"), ("forbidding_clone_among_threads", "no_snapshot")])
def test_verdict_is_incomplete_where_it_could_not_look(scene, name, spot):
    verdict = scene(name, "lose_block", status=INCOMPLETE)

    assert (verdict.json["complete"], verdict.blind_spots) == (False, [spot])
    assert "incomplete" in verdict.text


def test_preloaded_allocator_gets_a_complete_verdict(plugprof, built):
    jemalloc = need_library("libjemalloc.so.2")
    launcher = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD $0" exec "$@"', jemalloc]
    verdict = check(plugprof, "--", *launcher, built("host.c"), "holding_in_a_block",
                    built("plugin.c", 64, True))

    assert (verdict.findings, verdict.blind_spots) == ([], [])


def test_double_free_is_a_finding(call):
    assert call("free_twice", status=ERRORS).only()["kind"] == "double_free"


def test_deep_bound_plugin_with_no_init_makes_the_verdict_incomplete(plugprof, built, compile):
    library = compile("unload/other.c", "-nostartfiles", "-DALLOCATES", shared=True)
    verdict = check(plugprof, built("host.c"), "deep_bound", library, "allocate", status=INCOMPLETE)

    assert verdict.blind_spots == ["own_allocator"]


def test_run_with_no_plugin_is_incomplete(plugprof):
    assert check(plugprof, "true", status=INCOMPLETE).blind_spots == ["no_plugin"]


def test_host_in_a_pid_namespace_gets_its_verdict(plugprof, shell, built):
    verdict = check(plugprof, *need_namespaces(shell), "--pid", "--fork", built("host.c"), "cycles",
                    built("plugin.c", 64, True), "lose_block", status=ERRORS)

    assert verdict.json["complete"] and verdict.lost == (3000, 3)


def test_each_build_of_a_plugin_has_one_finding_for_each_line(plugprof, compile):
    builds = [compile("unload/rebuilt.c", f"-DLEAK={name}", shared=True, name=f"{name}.so")
              for name in ("old_leak", "new_leak")]

    verdict = check(plugprof, compile("unload/rebuilt.c"), *builds, status=ERRORS)

    assert sorted((finding["stack"][0]["function"], finding["bytes"])
                  for finding in verdict.of_kind("heap")) == [("new_leak", 300), ("old_leak", 300)]


def test_record_of_a_failed_lookup_is_not_lost(plugprof, compile):
    verdict = cycle(plugprof, "--call", "plugin_main",
                    compile("loading/optional_symbol.c", shared=True),
                    env={"NEXT": compile("loading/plugin.c", shared=True)})

    assert verdict.findings == []
