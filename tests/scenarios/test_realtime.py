"""`check --realtime`: what an audio plugin must not do while it processes a block."""

import functools
import re

import pytest

from support.programs import compile_program, need_library
from support.verdicts import ERRORS, INCOMPLETE, check, functions


@pytest.fixture(scope="session")
def built(public):
    return functools.cache(lambda bits: (
        compile_program(public / "realtime", "calls/audio_host.c", bits=bits),
        compile_program(public / "realtime", "calls/effect.c", shared=True, bits=bits)))


@pytest.fixture
def judge(plugprof, built, bits):
    def run(fault, *options, glob="@audio", status=ERRORS):
        return check(plugprof, "--realtime", glob, *options, "--", *built(bits),
                     env={"FAULT": fault}, status=status)
    return run


@pytest.mark.parametrize("fault, calls", [
    ("grow_history", {"malloc", "free"}), ("read_parameters", {"pthread_mutex_lock"}),
    ("read_table", {"pthread_rwlock_rdlock"}), ("take_token", {"sem_wait"}),
    ("wait_for_disk", {"usleep"}), ("log_level", {"write"}), ("print_level", {"fwrite"}),
    ("look_for_input", {"poll"}), ("load_preset", {"dlopen", "dlclose"}),
    ("call_kernel", {"syscall"}), ("touch_pages", {"mmap64", "munmap"})])
def test_each_place_is_an_error_with_its_stack_and_count(judge, fault, calls):
    findings = judge(fault).findings

    assert sorted(finding["message"].split("`")[1] for finding in findings) == sorted(calls)
    for finding in findings:
        assert (finding["kind"], finding["severity"], finding["count"]) == ("realtime", "error", 10)
        assert {fault, "run_lv2"} <= set(functions(finding["stack"]))
        assert "10 of 1000 calls" in finding["message"]


@pytest.mark.parametrize("fault", ["", "try_politely", "rebuild_table"])
def test_try_locks_clocks_and_computation_are_fine(judge, fault):
    assert judge(fault, "--strict", status=0).findings == []


def test_deadline_counts_the_calls_that_miss_it(plugprof, built):
    verdict = check(plugprof, "--realtime", "@audio", "--deadline", 19_000, "--", *built(64),
                    env={"FAULT": "rebuild_table"}, status=ERRORS)

    # Ten calls are made to miss it, and any other does if it is preempted for that long.
    late = sum(int(time) > 19_000_000 for time in verdict.stdout.split())
    assert verdict.only()["kind"] == "deadline" and 10 <= verdict.only()["count"] <= late


def test_finding_can_be_suppressed_and_is_in_junit(judge, tmp_path):
    printed = judge("log_level", "--gen-suppressions", "--junit", "junit.xml").text
    (tmp_path / "known.supp").write_text(printed[printed.index("{\n"):printed.rindex("}\n") + 2])

    assert "`write` does I/O" in (tmp_path / "junit.xml").read_text()
    judge("log_level", "--suppressions", "known.supp", status=0)


@pytest.mark.parametrize("glob, kind", [("no_such_function", "unmatched_calls"),
                                        ("read_table", "realtime_not_called")])
def test_nothing_checked_is_not_called_clean(judge, glob, kind):
    assert kind in judge("", glob=glob, status=INCOMPLETE).blind_spots


def test_places_in_a_stripped_function_are_told_apart_by_address(plugprof, compile):
    verdict = check(plugprof, "--realtime", "@audio", "--", compile("calls/audio_host.c"),
                    compile("calls/effect.c", "-s", shared=True), env={"FAULT": "grow_history"},
                    status=ERRORS)

    addresses = re.findall(r"effect\.so\+0x\w+  at 0x\w+", verdict.text)
    assert len(addresses) == len(verdict.findings) == 2


@pytest.mark.parametrize("other, kind", [("probes/helper.c", "unmatched_calls"),
                                         ("calls/vector_effect.cpp", "realtime_not_called")])
def test_plugin_that_was_not_judged_is_named(plugprof, compile, built, other, kind):
    host, effect = built(64)
    command = "--", host, compile(other, shared=True, name="other.so"), effect

    verdict = check(plugprof, "--realtime", "@audio", *command, status=INCOMPLETE)

    [spot] = verdict.json["blind_spots"]
    assert spot["kind"] == kind and "other.so" in spot["message"]
    check(plugprof, "--realtime", "@audio", "--plugin", "effect.so", *command, status=0)


@pytest.mark.parametrize("allocator",
                         ["libjemalloc.so", "libtcmalloc_minimal.so", "libmimalloc.so"])
def test_operators_of_another_allocator_are_seen(plugprof, compile, allocator):
    host = compile("calls/audio_host.c", "-Wl,--no-as-needed", need_library(allocator))

    verdict = check(plugprof, "--realtime", "@audio", "--", host,
                    compile("calls/vector_effect.cpp", shared=True), status=ERRORS)

    assert sorted((finding["message"].split("`")[1], finding["count"])
                  for finding in verdict.of_kind("realtime")) == [("delete", 1000), ("new", 1000)]


@pytest.mark.parametrize("allocator, take, give", [
    ("libjemalloc.so", "mallocx", "dallocx"), ("libtcmalloc_minimal.so", "tc_malloc", "tc_free"),
    ("libmimalloc.so", "mi_malloc", "mi_free"), ("libmimalloc.so", "mi_zalloc", "mi_free")])
def test_hosts_allocator_is_seen_by_its_own_names(plugprof, compile, allocator, take, give):
    host = compile("calls/audio_host.c", "-Wl,--no-as-needed", need_library(allocator))
    plugin = compile("calls/named_allocator_effect.c", f"-DTAKE={take}", f"-DGIVE={give}",
                     shared=True)

    verdict = check(plugprof, "--realtime", "@audio", "--", host, plugin, status=ERRORS)

    assert sorted((re.search(r"(\w+) memory", finding["message"])[1], finding["count"])
                  for finding in verdict.of_kind("realtime")) == [("allocates", 1000),
                                                                  ("frees", 1000)]


@pytest.mark.parametrize("flags", [[], ["-DLOOK_UP"]], ids=["lazy", "dlsym"])
def test_hosts_mallocx_is_seen_however_it_is_reached(plugprof, compile, flags):
    host = compile("loading/host.c", "-Wl,--no-as-needed", need_library("libjemalloc.so"))
    plugin = compile("heap/named_allocator_plugin.c", "-DTAKE=mallocx", "-Wl,-z,lazy", *flags,
                     shared=True)

    verdict = check(plugprof, "--realtime", "plugin_main", "--", host, "lazy", plugin, "run", "run",
                    status=ERRORS)

    assert [finding["count"] for finding in verdict.of_kind("realtime")
            if "allocates memory" in finding["message"]] == [2]


def test_allocators_function_that_cannot_be_watched_is_a_blind_spot(plugprof, compile, built):
    allocator = compile("calls/short_free_allocator.c", "-falign-functions=1", shared=True)
    host = compile("calls/audio_host.c", "-Wl,--no-as-needed", allocator)

    verdict = check(plugprof, "--realtime", "@audio", "--", host, built(64)[1], status=INCOMPLETE)

    assert "calls of mi_free in short_free_allocator.so are not seen" in verdict.text


@pytest.mark.parametrize("allocator", ["libtcmalloc_minimal.so", "libmimalloc.so"])
def test_allocator_that_comes_with_the_plugin_is_seen(plugprof, compile, built, allocator):
    plugin = compile("calls/vector_effect.cpp", "-Wl,--no-as-needed", need_library(allocator),
                     shared=True)

    verdict = check(plugprof, "--realtime", "@audio", "--", built(64)[0], plugin, status=ERRORS)

    assert sorted(re.search(r"other than libc's (\w+) memory", finding["message"])[1]
                  for finding in verdict.of_kind("realtime")
                  if finding["count"] == 1000) == ["allocates", "frees"]


def test_allocator_in_the_hosts_program_is_seen(plugprof, compile, built):
    host = compile("calls/audio_host.c", "-Wl,-u,malloc", need_library("libjemalloc_pic.a"), "-lm",
                   "-lstdc++")

    verdict = check(plugprof, "--realtime", "@audio", "--", host, built(64)[1],
                    env={"FAULT": "grow_history"}, status=ERRORS)

    assert sorted(re.search(r"other than libc's (\w+) memory", finding["message"])[1]
                  for finding in verdict.of_kind("realtime")
                  if finding["count"] == 10) == ["allocates", "frees"]
    assert "unpatched_functions" not in verdict.blind_spots


def test_jack_client_is_judged_unless_it_runs_plugins(plugprof, compile, built):
    jack = compile("calls/jack.c", "-Wl,-soname,libjack.so.0", shared=True, name="libjack.so.0")
    client = compile("calls/jack_host.c", jack, "-Wl,-rpath,$ORIGIN")
    command = "--realtime", "@audio", "--", client

    alone = check(plugprof, *command, status=ERRORS)
    hosting = check(plugprof, *command, built(64)[1], env={"FAULT": "log_level"}, status=ERRORS)
    beside = check(plugprof, "--realtime", "@audio", "--", "sh", "-c", '"$1" "$2" && "$0"', client,
                   *built(64), status=ERRORS)

    assert [finding["count"] for finding in alone.findings] == [1000, 1000]
    assert [finding["count"] for finding in beside.findings] == [1000, 1000]
    assert "`write` does I/O, in 10 of 1000 calls of `run_lv2`" in hosting.only()["message"]
