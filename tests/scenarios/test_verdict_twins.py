"""Faults that outlive a plugin without being a plain leak. Each has a clean twin."""

import functools
import platform
import re

import pytest

from support.programs import compile_program
from support.verdicts import ERRORS, check, cycle, functions


@pytest.fixture(scope="session")
def built(public):
    folder = public / "twins"
    return functools.cache(lambda bits: (
        compile_program(folder, "twins/host.cpp", "-rdynamic", bits=bits),
        compile_program(folder, "twins/plugin.cpp", shared=True, bits=bits),
        compile_program(folder, "loading/plugin.c", shared=True, bits=bits, name=f"back{bits}.so")))


@pytest.fixture
def twins(plugprof, built, bits):
    """The verdict on the faulty plugin for these steps, once its twin has been found clean."""
    def run(steps, status=ERRORS, options=()):
        host, plugin, backend = built(bits)
        command = *options, "--", host, plugin, *steps.split()
        clean = check(plugprof, "--strict", *command, env={"TIDY": 1, "BACKEND": backend})
        assert clean.findings == [], clean.text
        return check(plugprof, *command, env={"BACKEND": backend}, status=status)
    return run


@pytest.mark.parametrize("function, holder, target", [
    ("leave_callback", "host_callback", "on_idle"), ("leave_listener", "block", "on_idle"),
    ("leave_object", "block", "Gain"), ("leave_terminate_handler", "libstdc++", "on_idle"),
    ("leave_syslog_tag", "libc", "the plugin's tag")])
def test_pointer_into_the_unloaded_library_is_an_error(twins, function, holder, target):
    [finding] = twins(f"{function} close").of_kind("dangling")

    assert finding["severity"] == "error"
    assert holder in finding["message"] and target in finding["message"]


def test_holding_block_is_shown_by_its_stack(twins):
    finding = twins("leave_listener close").only()

    assert functions(finding["stack"])[:2] == ["host_set_listener", "leave_listener"]
    assert functions(finding["other_stack"]) == ["on_idle"]


def test_pointer_in_a_block_of_the_host_is_suppressed_by_the_plugins_name(twins, tmp_path):
    (tmp_path / "known.supp").write_text("dangling:/plugin*.so$\n")
    steps = "leave_first_listener close"

    assert twins(steps).only()["kind"] == "dangling"
    assert twins(steps, status=0, options=["--suppressions", "known.supp"]).findings == []


def test_string_that_the_host_may_only_have_copied_is_a_warning(twins):
    finding = twins("leave_name close", status=0).only()

    assert (finding["kind"], finding["severity"]) == ("dangling", "warning")
    assert "host_name" in finding["message"]


@pytest.mark.parametrize("function, symbol",
                         [("leave_callback", "on_idle"), ("leave_object", "Gain")],
                         ids=["code", "data"])
def test_crash_in_an_unloaded_range_names_the_library(plugprof, built, bits, function, symbol):
    host, plugin, _ = built(bits)

    said = plugprof.record(host, plugin, function, "close", "use", status=139).stderr

    assert re.search(rf"SIGSEGV.*{symbol}.*{plugin.name}.*unloaded", said)


def test_dead_handler_that_another_plugin_restores(plugprof, compile):
    command = [compile("twins/two_plugins.c"),
               *(compile("twins/chain.c", shared=True, name=name) for name in ("a.so", "b.so"))]

    assert check(plugprof, *command, "nested").findings == []
    verdict = check(plugprof, *command, "crossed", status=ERRORS)
    assert any("SIGUSR1" in finding["message"] and "a.so" in finding["message"]
               for finding in verdict.of_kind("signal_handler"))


def test_hosts_thread_with_a_frame_in_the_plugin(twins):
    [finding] = twins("leave_job close").of_kind("thread")

    assert finding["severity"] == "error" and "wait_for_work" in finding["message"]


def test_handle_that_is_never_closed(twins):
    finding = twins("leave_handle close").only()

    assert (finding["kind"], functions(finding["stack"])[0]) == ("handle", "leave_handle")


def test_plugin_that_opens_itself(twins):
    [finding] = twins("open_itself close", options=["--strict"]).of_kind("pinned")

    assert functions(finding["stack"])[0] == "open_itself"


@pytest.mark.parametrize("function", ["leave_pidfd", "leave_openat2", "leave_received_descriptor"])
def test_descriptor_from_any_source(twins, function):
    finding = twins(f"{function} close").only()

    assert (finding["kind"], functions(finding["stack"])[0]) == ("fd", function)


def test_cycle_compares_the_descriptors_of_the_process(plugprof, compile):
    command = "-n3", "--call", "leave_descriptor", compile("twins/raw_descriptor.c", shared=True)

    assert cycle(plugprof, *command, env={"TIDY": 1}).of_kind("fd") == []
    assert [each["count"] for each in cycle(plugprof, *command, status=ERRORS).of_kind("fd")] == [3]


@pytest.mark.parametrize("steps, size", [
    ("thread leave_value_of_key close", 1234), ("hand_over_block close release", 300),
    pytest.param("fiber lose_block close", 500, marks=pytest.mark.skipif(
        platform.machine() == "aarch64", reason="makecontext leaves no pointer into the stack"))],
    ids=["deleted_key", "holder_freed", "dead_fiber"])
def test_what_only_seems_held_is_lost(twins, steps, size):
    assert twins(steps).lost == (size, 1)


def test_growth_of_a_plugin_that_is_never_unloaded(twins):
    finding = twins("repeat add_to_list", status=0).only()

    assert (finding["kind"], finding["bytes"]) == ("growth", 800_000)
    assert functions(finding["stack"])[0] == "add_to_list"


def test_held_memory_has_a_limit_and_a_metric(twins, plugprof):
    verdict = twins("add_to_list add_to_list", options=["--max-held", 500, "-o", "run.plugprof"])

    assert (verdict.only()["kind"], verdict.only()["bytes"]) == ("held", 800)
    assert plugprof.open("run.plugprof").folded("held_space").leaf("add_to_list").total == 800


def test_workers_that_inherit_the_plugin_get_a_complete_verdict(twins):
    verdict = twins("workers lose_block close")

    assert verdict.json["complete"] and verdict.lost == (1000, 2)


def test_tail_called_allocation_belongs_to_the_plugin(plugprof, compile, built, bits):
    plugin = compile("twins/plugin.cpp", "-foptimize-sibling-calls", shared=True, bits=bits)

    verdict = check(plugprof, built(bits)[0], plugin, "make_instance", "lose_block", "close",
                    env={"TIDY": 1}, status=ERRORS)

    assert verdict.lost == (700, 1)


def test_hidden_errors_of_other_plugins_are_mentioned(plugprof, compile):
    tidy = compile("loading/plugin.c", shared=True, name="tidy.so")
    leaky = compile("inject/plugin.c", shared=True, name="leaky.so")

    host = compile("loading/host.c")
    verdict = check(plugprof, "--plugin", "tidy.so", host, tidy, "run", "close",
                    leaky, "run", "close")

    assert verdict.findings == []
    assert re.search("--plugin.*leaky.so|leaky.so.*--plugin", verdict.text)


def test_library_that_fails_to_load_gets_no_verdict(plugprof, built):
    said = plugprof.run("cycle", built(64)[1], status=126).stderr

    assert "host_" in said and "no findings" not in said
