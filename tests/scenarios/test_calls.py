"""`record --calls`: the host works as without it, and each call is counted."""

import functools
import json
import platform

import pytest

from support.programs import compile_program, need_perf


def timed(recording):
    return {row["function"]: row for row in json.loads(recording.report("--json"))["calls"]}


def counts(recording):
    """Entries and unfinished calls, of the functions that were called."""
    return {name: (row["count"], row["unfinished"])
            for name, row in timed(recording).items() if row["count"]}


@pytest.fixture(scope="session")
def built(public):
    return functools.cache(lambda bits: (
        compile_program(public / "calls", "calls/host.cpp", bits=bits),
        compile_program(public / "calls", "calls/plugin.cpp", "-foptimize-sibling-calls",
                        "-fno-semantic-interposition", shared=True, bits=bits)))


@pytest.fixture
def play(plugprof, built, bits):
    def record(scene, *globs, count=100, options=()):
        host, plugin = built(bits)
        return plugprof.record(host, scene, plugin, count, options=[
            "--plugin", plugin.name, *options, *(f"--calls={glob}" for glob in globs)])
    return record


@pytest.fixture
def effect(plugprof, compile):
    """Records 1,000 blocks of calls/effect.c, of which ten call the function `fault`."""
    def record(fault, *flags, glob="@audio", bits=64):
        return plugprof.record(compile("calls/audio_host.c", bits=bits),
                               compile("calls/effect.c", *flags, shared=True, bits=bits),
                               options=["--calls", glob], env={"FAULT": fault})
    return record


def test_any_arguments_and_results_pass_through(play):
    names = "add_eight", "mix_floats", "halve", "make_pair", "make_large", "sum_of"

    assert counts(play("arguments", *names)) == dict.fromkeys(names, (100, 0))


@pytest.mark.parametrize("scene, function", [
    ("throwing", "throw_if_odd"), ("jumping", "jump_if_odd"),
    ("ending_threads", "end_thread_if_odd")])
def test_call_that_does_not_return_is_unfinished(play, scene, function):
    assert counts(play(scene, function)) == {function: (100, 50)}


@pytest.mark.parametrize("scene, expected", [
    ("recursing", {"recurse": 20000}), ("tail_calling", {"pass_on": 100, "recurse": 400}),
    ("switching_fibers", {"call_back": 200}), ("reloading", {"add_eight": 100}),
    ("forking", {"call_back": 100, "add_eight": 100})])
def test_every_call_is_counted(play, scene, expected):
    assert counts(play(scene, *expected)) == {name: (count, 0) for name, count in expected.items()}


def test_entry_times_only_calls_from_outside(play):
    seen = counts(play("tail_calling", "@entry"))

    assert seen["pass_on"] == (100, 0) and "recurse" not in seen


def test_stacks_show_no_frame_of_a_probe(play):
    heap = play("throwing", "throw_if_odd").folded("alloc_objects").through("throw_if_odd*")

    assert heap.chain("main", "throwing*", "throw_if_odd*").total == heap.total == 100


def test_file_does_not_grow_with_the_number_of_calls(play):
    few, many = (play("repeating", "add_eight", count=count, options=["--no-cpu"])
                 for count in (10_000, 10_000_000))

    assert counts(many) == {"add_eight": (10_000_000, 0)}
    assert many.path.stat().st_size < few.path.stat().st_size + 20_000


@pytest.mark.parametrize("glob, words", [("no_such_*", "matche"), ("process_block", "inlined")])
def test_glob_without_a_function_is_said(effect, glob, words):
    recording = effect("", glob=glob)

    assert "unmatched_calls" in recording.blind_spots()
    assert glob in recording.stderr and words in recording.stderr


@pytest.mark.parametrize("scene, loads, count", [
    ("in_many_threads", 1, 6000), ("in_depth", 1, 100_000), ("from_many_places", 120, 24_000)])
def test_calls_that_return_are_never_unfinished(plugprof, compile, bits, scene, loads, count):
    recording = plugprof.record(
        compile("calls/many_calls.c", bits=bits),
        compile("calls/many_calls.c", "-DPLUGIN", shared=True, bits=bits), scene, loads,
        options=["--no-cpu", "--no-heap", "--calls", "descend"])

    assert counts(recording) == {"descend": (count, 0)}
    assert "untimed_calls" not in recording.blind_spots()


FACES = {"LADSPA": ("run_ladspa", "LADSPA run of effect"),
         "DSSI": ("run_synth", "DSSI run_synth of effect"),
         "LV2": ("run_lv2", "LV2 run of urn:test:effect"), "CLAP": ("process_clap", "CLAP process"),
         "VST2": ("process_replacing", "VST2 processReplacing"),
         "VST3": ("process_vst3", "VST3 process")}
NO_TABLES = "-fno-asynchronous-unwind-tables", "-g0", "-s"


@pytest.mark.parametrize("face", FACES)
def test_audio_finds_the_process_function(effect, face, bits):
    assert counts(effect("", f"-D{face}", bits=bits)) == {FACES[face][0]: (1000, 0)}


@pytest.mark.parametrize("face", FACES)
def test_audio_names_it_in_a_stripped_plugin_with_no_unwind_tables(effect, face):
    recording = effect("", f"-D{face}", *NO_TABLES)

    [(name, figures)] = counts(recording).items()
    role, place = name.split(" at ")
    assert (role, figures) == (FACES[face][1], (1000, 0)) and place.startswith("effect.so+0x")
    assert name in recording.report("--calls", "--function", place, "--full-names")


def test_audio_finds_the_callback_of_a_jack_client(plugprof, compile):
    jack = compile("calls/jack.c", "-Wl,-soname,libjack.so.0", shared=True, name="libjack.so.0")
    client = compile("calls/jack_host.c", *NO_TABLES, jack, "-Wl,-rpath,$ORIGIN")

    [(name, figures)] = counts(plugprof.record(client, options=["--calls", "@audio"])).items()

    assert name.startswith("JACK process callback at jack_host+0x") and figures == (1000, 0)


def test_library_with_no_init_is_timed_from_its_constructor_on(plugprof, compile, bits):
    plugin = compile("calls/effect.c", "-nostartfiles", shared=True, bits=bits)

    recording = plugprof.record(compile("calls/audio_host.c", bits=bits), plugin,
                                options=["--calls", "@audio", "--calls", "set_up"])

    assert "(INIT)" not in plugprof.shell.run("readelf", "-d", plugin).stdout
    assert counts(recording) == {"set_up": (1, 0), "run_lv2": (1000, 0)}


@pytest.mark.parametrize("gap", [0, 12345])
def test_plugin_is_timed_where_memory_around_it_is_taken(plugprof, compile, gap):
    if platform.libc_ver()[1] < "2.35":
        pytest.skip("the host needs _dl_find_object")
    recording = plugprof.record(compile("calls/crowded_host.c"),
                                compile("calls/effect.c", shared=True), gap,
                                options=["--calls", "@audio"], env={"FAULT": "grow_history"})

    assert counts(recording) == {"run_lv2": (1000, 0)}
    assert recording.stdout == "mapped\n"
    assert recording.folded("alloc_objects").chain("main", "run_lv2").total == 10


def test_preempted_calls_do_not_crowd_out_a_burst(plugprof, compile):
    need_perf()
    recording = plugprof.record(compile("calls/audio_host.c"),
                                compile("calls/shared_cpu.c", "-Wl,-z,nodelete", shared=True),
                                options=["--calls", "@audio"])

    def is_burst(call):
        return "refill_noise" in json.dumps(call["stacks"])

    row = timed(recording)["run"]
    assert len(row["slowest"]) == 32 and all(call["preempted"] for call in row["slowest"])
    assert sum(map(is_burst, row["slowest_run"])) == 10
    report = recording.report("--calls")
    assert "refill_noise" in report and "not the plugin's fault" not in report


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 tells of denormal operands")
@pytest.mark.parametrize("env, count", [({}, 250), ({"FLUSH": 1}, 0)])
def test_calls_that_work_on_denormal_numbers_are_counted(plugprof, compile, bits, env, count):
    plugin = compile("calls/denormals.c", "-msse3", "-mfpmath=sse", shared=True, bits=bits)

    recording = plugprof.record(compile("calls/audio_host.c", bits=bits), plugin,
                                options=["--calls", "@audio"], env=env)

    found = timed(recording)["run"]["denormals"]
    assert (found["count"], found["examined"]) == (count, 1000)
    assert ("250 of 1,000 examined calls worked on denormal" in recording.report()) == bool(count)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds x86 code")
def test_constants_after_the_code_are_not_taken_for_branches(plugprof, compile):
    plugin = compile("calls/constants_after_code.c", "-Wl,-z,noseparate-code", shared=True)

    recording = plugprof.record(compile("loading/host.c"), plugin, "run",
                                options=["--calls", "plugin_main"])

    assert counts(recording) == {"plugin_main": (1, 0)}


def test_figures_lie_between_the_plugins_own_clock_and_the_hosts(effect):
    recording = effect("wait_for_disk", "-DPRINTS_TIMES")

    words = recording.stdout.split()
    inner = sorted(int(word.partition(":")[2]) for word in words if ":" in word)
    outer = sorted(int(word) for word in words if ":" not in word)
    row = timed(recording)["run_lv2"]
    assert len(inner) == len(outer) == 1000 and row["max"] >= 20e6
    assert inner[-1] * 0.999 <= row["max"] <= outer[-1] * 1.001
    assert inner[998] * 0.98 <= row["p999"] <= outer[998] * 1.02
    assert sum(inner) * 0.99 <= row["total"] <= sum(outer) * 1.01
    assert inner[499] * 0.98 <= row["p50"] <= outer[500] * 1.02


def slowest(recording):
    return timed(recording)["run_lv2"]["slowest"][:10]


def test_slow_computation_is_explained_by_its_samples(effect):
    need_perf()
    recording = effect("rebuild_table")

    assert all(any("rebuild_table" in json.dumps(place) for place in call["stacks"])
               for call in slowest(recording))
    assert "rebuild_table" in recording.report("--calls")
    assert recording.folded("slow_time").through("rebuild_table").total > 150e6


def test_slow_calls_of_a_wrapper_that_jumps_are_explained(effect):
    need_perf()

    report = effect("rebuild_table", "-DWRAPPED", "-foptimize-sibling-calls").report("--calls")

    assert "The slowest calls of run_wrapper" in report and "rebuild_table" in report


def test_sleep_is_explained_as_time_blocked(effect):
    need_perf()
    recording = effect("wait_for_disk")

    assert all(call["blocked"] > 19e6 for call in slowest(recording))
    assert "wait_for_disk" in recording.report("--calls")


def test_slow_call_has_its_page_faults(effect):
    need_perf()
    calls = timed(effect("touch_pages"))["run_lv2"]["slowest"]

    assert sum(call["faults"] >= 16 for call in calls) == 10


def test_trace_has_the_slow_calls_on_their_thread(plugprof, effect):
    recording = effect("wait_for_disk")

    trace = json.loads(plugprof.run("export", "-f", "trace", "-o", "-", recording.path).stdout)

    long_calls = [event for event in trace["traceEvents"] if event["ph"] == "X"
                  and event["name"] == "run_lv2" and event["dur"] >= 20_000]
    assert len(long_calls) >= 10 and len({event["tid"] for event in long_calls}) == 1


def test_diff_gates_on_a_percentile(plugprof, effect):
    quick, slow = effect("").path, effect("wait_for_disk").path
    gate = "diff", "--percentile", "p999", "--fail-above", 50

    assert "run_lv2" in plugprof.run(*gate, quick, slow, status=1).stdout
    plugprof.run(*gate, slow, quick)
