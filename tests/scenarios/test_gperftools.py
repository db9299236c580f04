"""Programs that were built for gperftools, judged by its own library and its own reader."""

import re
import signal
from pathlib import Path

import pytest

from support.api import NOT_PIC, agent, next_phase, recorders_in, wait_for_host
from support.programs import need
from support.running import wait_until


@pytest.fixture
def pprof(shell, tmp_path):
    """`pprof(program, profile, *options)`: each function's own amount, the largest first."""
    reader = need("google-pprof")
    if not Path("/usr/include/gperftools/profiler.h").exists():
        pytest.skip("libgoogle-perftools-dev is not installed")

    def read(program, profile, *options):
        assert (tmp_path / profile).is_file(), "the reader would take the name for a URL"
        text = shell.run(reader, "--text", *options, program, profile).stdout
        rows = re.findall(r"^ *(\d+) +\S+% +\S+% +\d+ +\S+% (\S+)", text, re.M)
        return {name: int(amount) for amount, name in rows if int(amount)}
    return read


def drop_in(plugprof, **env):
    return {"LD_LIBRARY_PATH": plugprof.path("gperftools")} | env


def top(amounts):
    return next(iter(amounts))


@pytest.mark.parametrize("libraries, how", [
    (["-ltcmalloc_and_profiler"], "drop_in"), (["-lprofiler", "-ltcmalloc", "-no-pie"], "drop_in"),
    (["-ltcmalloc_and_profiler", "-Dtc_malloc=malloc"], "preload"),
    (["-ltcmalloc_and_profiler"], "record")])
def test_functions_agree_with_the_real_library(pprof, compile, plugprof, shell, tmp_path, libraries,
                                               how):
    program = compile("gperftools/profiled.cpp", *libraries)

    def outcome():
        files = {path.name for path in tmp_path.glob("*.heap")}
        return (files, top(pprof(program, "cpu.prof")),
                pprof(program, "heap.0001.heap", "--show_bytes"),
                pprof(program, "heap.0001.heap", "--show_bytes", "--alloc_space"),
                pprof(program, "heap.0002.heap", "--alloc_objects"))

    shell.run(program, "functions")
    real = outcome()
    for path in [*tmp_path.glob("*.heap"), tmp_path / "cpu.prof"]:
        path.unlink()
    if how == "record":
        recording = plugprof.record(program, "functions", env=drop_in(plugprof))
    else:
        shell.run(program, "functions", env=drop_in(plugprof) if how == "drop_in" else
                  {"LD_PRELOAD": agent(plugprof)})
        recording = plugprof.open("cpu.prof.plugprof")

    assert outcome() == real
    assert real[1:3] == ("burn_most", {"hoard": 12300})
    assert recording.is_complete() and recording.folded().through("burn_most").total > 10
    assert not recorders_in(tmp_path)


def test_variables_agree_with_the_real_library(pprof, compile, plugprof, shell):
    program = compile("gperftools/profiled.cpp", "-ltcmalloc_and_profiler")

    shell.run(program, env={"CPUPROFILE": "real.prof", "HEAPPROFILE": "real"})
    shell.run(program, env=drop_in(plugprof, CPUPROFILE="our.prof", HEAPPROFILE="our",
                                   CPUPROFILE_FREQUENCY=1000))

    assert top(pprof(program, "our.prof")) == top(pprof(program, "real.prof")) == "burn_most"
    assert pprof(program, "our.prof")["burn_most"] > 100
    for view in ("--inuse_space", "--alloc_space"):
        assert (pprof(program, "our.0001.heap", "--show_bytes", view)
                == pprof(program, "real.0001.heap", "--show_bytes", view))


@pytest.mark.parametrize("bits, twins", [("", "twins"), ("", "twins_nopic"), ("32", "twins32")])
def test_names_are_right_after_addresses_are_reused(pprof, plugprof, shell, specimen, bits, twins):
    host = specimen(f"strict_host{bits}")

    shell.run(host, "-cu", "-w", 0, specimen(twins), env={
        "LD_PRELOAD": agent(plugprof, int(bits or 64)), "SPLIT_MS": 150, "CPUPROFILE": "cpu.prof",
        "CPUPROFILE_FREQUENCY": 1000,
        "HEAPPROFILE": "heap"})

    assert set(list(pprof(host, "cpu.prof"))[:2]) == {"alpha_leaf60", "omega_leaf60"}
    made = pprof(host, "heap.0001.heap", "--alloc_objects", "--nodefraction=0")
    assert made["alpha_alloc_batch"] == made["omega_alloc_batch"] == 100


def test_files_open_in_pprof(go_pprof, plugprof, shell, specimen):
    host = specimen("strict_host")
    shell.run(host, "-u", "-w", 0, specimen("twins"), env={
        "LD_PRELOAD": agent(plugprof), "SPLIT_MS": 100, "CPUPROFILE": "cpu", "HEAPPROFILE": "heap"})

    time = go_pprof("-top", "cpu")
    heap = go_pprof("-top", "-alloc_objects", "heap.0001.heap")

    for twin in ("alpha", "omega"):
        assert f"{twin}_leaf60" in time
        assert re.search(rf"^ *100 .* {twin}_alloc_batch", heap, re.M)


@pytest.mark.parametrize("pic", [True, False], ids=["pic", "not_pic"])
def test_plugin_filters_threads_without_a_signal(pprof, compile, plugprof, shell, specimen, pic):
    plugin = compile("gperftools/filtered.c", "-lprofiler", *([] if pic else NOT_PIC[64]),
                     shared=True, name="plugins/plugin.so")
    host = specimen("strict_host")

    shell.run(host, "-cu", "-t", 4, "-w", 0, plugin.parent, env=drop_in(plugprof))

    time = pprof(host, "cpu.prof")
    assert top(time) == "wanted_thread" and "other_thread" not in time


def test_heap_profiler_in_a_plugin_says_that_it_is_blind(pprof, compile, plugprof, shell, specimen,
                                                         tmp_path, bits):
    folder = agent(plugprof, bits).with_name("gperftools")
    flags = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-ltcmalloc"]
    plugin = compile("gperftools/heap_only.c", *flags, shared=True, bits=bits, name="in/plugin.so")
    program = compile("gperftools/heap_only.c", *flags, bits=bits)

    result = shell.run(specimen("strict_host32" if bits == 32 else "strict_host"), "-u", "-w", 0,
                       "-r", 2, plugin.parent)
    assert result.stderr.count("no heap data") == 2 and not list(tmp_path.glob("*.heap"))

    shell.run(program)
    assert pprof(program, "heap.0001.heap", "--show_bytes") == {"plugin_main": 5070}


def test_named_signals_toggle_and_dump(pprof, compile, plugprof, shell):
    program = compile("api/phases.c")
    host = shell.start(program, env={
        "LD_PRELOAD": agent(plugprof), "CPUPROFILE": "cpu", "CPUPROFILESIGNAL": 12,
        "CPUPROFILE_FREQUENCY": 1000, "HEAPPROFILE": "heap", "HEAPPROFILESIGNAL": 10})
    wait_for_host(host)

    next_phase(host)
    host.send_signal(12)
    next_phase(host)
    host.send_signal(12)
    host.send_signal(10)
    next_phase(host)
    host.finish(3, input="\n")

    assert {name for name in pprof(program, "cpu.0") if "burn" in name} == {"burn_second"}
    assert pprof(program, "heap.0001.heap", "--alloc_objects") == {"allocate": 11}
    assert pprof(program, "heap.0002.heap", "--alloc_objects") == {"allocate": 111}


def test_no_handler_but_the_last_one_is_installed_unasked(plugprof, shell):
    def caught(env):
        mask = int(shell.run("grep", "SigCgt", "/proc/self/status", env=env).stdout.split()[1], 16)
        return {number for number in signal.valid_signals() if mask >> (number - 1) & 1}

    fatal = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV,
             signal.SIGTRAP}
    assert caught({"LD_PRELOAD": agent(plugprof), "CPUPROFILE": "cpu",
                   "HEAPPROFILE": "heap"}) == caught({}) | fatal


def test_executed_children_add_their_pid(plugprof, shell, tmp_path):
    child = shell.run("sh", "-c", "sh -c 'echo $$'; true",
                      env={"LD_PRELOAD": agent(plugprof), "CPUPROFILE": "cpu"}).stdout.strip()

    assert {path.name for path in tmp_path.glob("cpu*")} == {
        "cpu", "cpu.plugprof", f"cpu_{child}", f"cpu_{child}.plugprof"}


def test_heap_is_dumped_as_it_grows_and_after_a_kill(pprof, compile, plugprof, shell, tmp_path):
    program = compile("gperftools/growing.c")
    host = shell.start(program, env={"LD_PRELOAD": agent(plugprof), "HEAPPROFILE": "heap",
                                     "HEAP_PROFILE_INUSE_INTERVAL": 2500000})

    wait_until((tmp_path / "heap.0001.heap").exists, "a dump")
    host.finish(-signal.SIGKILL, input="\n")
    wait_until(lambda: not recorders_in(tmp_path), "the recorder's end")

    for dump in ("heap.0001.heap", "heap.0002.heap"):
        assert pprof(program, dump, "--show_bytes") == {"grow": 3000000}


@pytest.fixture
def extras(pprof, compile):
    return compile("gperftools/extras.cpp", "-rdynamic", "-ltcmalloc")


@pytest.mark.parametrize("scene, answer", [
    ("stacks", "inner middle\nmiddle stacks\n"), ("hooks", "123 1 1 hooks\n"),
    ("ownership", "1 1 1 2 2 2\n2.5\n")], ids=["stacks", "hooks", "ownership"])
def test_lesser_interfaces_agree_with_the_real_library(extras, plugprof, shell, scene, answer):
    assert shell.run(extras, scene).stdout == answer
    assert shell.run(extras, scene, env=drop_in(plugprof)).stdout == answer


def test_functions_of_later_releases_work(extras, plugprof, shell):
    assert shell.run(extras, "recent", env=drop_in(plugprof)).stdout == "64 0\n"


def test_short_peak_is_dumped_and_announced(extras, pprof, plugprof, shell):
    def outcome(env):
        said = shell.run(extras, "peak", env=env | {
            "HEAPPROFILE": "heap", "HEAP_PROFILE_INUSE_INTERVAL": 10 << 20}).stderr
        return said.splitlines()[:2], pprof(extras, "heap.0001.heap", "--show_bytes")

    assert outcome(drop_in(plugprof)) == outcome({}) == (
        ["Starting tracking the heap",
         "Dumping heap profile to heap.0001.heap (30 MB currently in use)"], {"peak": 30 << 20})


def test_heap_is_dumped_as_blocks_are_freed(compile, plugprof, shell):
    said = shell.run(compile("gperftools/freeing.c"), env={
        "LD_PRELOAD": agent(plugprof), "HEAPPROFILE": "heap",
        "HEAP_PROFILE_DEALLOCATION_INTERVAL": 200_000}).stderr

    assert said.count("MB freed cumulatively") == 10
