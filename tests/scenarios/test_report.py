"""`plugprof report`, on recordings whose figures are known."""

import json
import os
import pty
import random
import re
import signal
from collections import Counter

import pytest
from support import synthetic
from support.synthetic import Synthetic, player


@pytest.fixture
def saved(plugprof, tmp_path):
    return lambda made, name="run.plugprof": plugprof.open(made.save(tmp_path / name))


def row(text, name):
    """The cells of the first row that has `name` as a cell."""
    rows = (re.split(r"\s{2,}", line.strip()) for line in text.splitlines())
    return next(cells for cells in rows if name in cells)


def as_json(recording, *options):
    return json.loads(recording.report("--json", *options))


def by_name(rows, key="name"):
    return {each[key]: each for each in rows}


def test_each_plugin_has_its_own_code_callees_heap_and_loads(saved):
    text = saved(player()).report()
    assert row(text, "codec.so") == ["codec.so", "700 ms", "70.0%", "550 ms", "150 ms", "12",
                                     "12,000 B", "8,000 B", "3,000 B", "1"]
    assert row(text, "[host]")[:3] == ["[host]", "100 ms", "10.0%"]
    assert row(text, "butterfly") == ["500 ms", "50.0%", "500 ms", "butterfly", "math.h:3",
                                      "codec.so"]
    assert row(text, "transform")[:5] == ["50.0 ms", "5.0%", "550 ms", "transform", "codec.c:22"]
    assert row(text, "blur")[:4] == ["60,000 B", "83.3%", "60,000 B", "3"]
    assert row(text, "host+0x1234")[0] == "100 ms"


def test_recursive_function_counts_once_in_a_stack(saved):
    made = Synthetic()
    made.cpu("host:main;host:walk@a.c:1;host:visit;host:walk@a.c:2;host:visit", 7)
    made.cpu("host:main;host:walk@a.c:1", 3)
    recording = saved(made)
    functions = by_name(as_json(recording)["functions"], "function")
    assert [functions[name]["total"]["samples"] for name in ("walk", "visit")] == [10, 7]
    assert [(node["function"], node["total"]) for node in as_json(
        recording, "-m", "samples", "--callers", "walk")["callers"]] == [("walk", 10), ("main", 10)]


@pytest.mark.parametrize("seed", range(3))
def test_sums_match_a_plain_count_over_random_stacks(saved, seed):
    choose = random.Random(seed)
    made = Synthetic()
    made.module("/p.so")
    frames = ["host:a", "host:b@b.c:1", "host:b@b.c:2+c", "host:d+a+d", "p.so:e", "p.so:f+g"]
    stacks = Counter()
    for _ in range(300):
        stack, samples = choose.choices(frames, k=choose.randint(1, 6)), choose.randint(1, 9)
        made.cpu(stack, samples, choose.choice(["main", "worker"]))
        made.heap(stack[:choose.randint(1, 6)], 1, 8)
        stacks[tuple(re.findall(r"[:+]([a-g])", "".join(stack)))] += samples

    recording = saved(made)
    kept = {stack: samples for stack, samples in stacks.items() if {"e", "f"} & set(stack)}
    for options, wanted in ([], stacks), (["--plugin", "p.so"], kept):
        assert recording.folded("samples", *options).stacks == wanted
        for each in as_json(recording, *options)["functions"]:
            name = each["function"]
            assert (each["self"]["samples"], each["total"]["samples"]) == (
                sum(samples for stack, samples in wanted.items() if stack[-1] == name),
                sum(samples for stack, samples in wanted.items() if name in stack))


@pytest.mark.parametrize("function, file", [
    ("allocate", "/usr/include/c++/12/bits/new_allocator.h"), ("std::string::reserve", ""),
    ("<alloc::raw_vec::RawVecInner>::try_allocate_in", ""), ("grow", "/rustc/1f/library/a.rs")])
def test_standard_containers_allocate_for_their_caller(saved, function, file):
    made = Synthetic()
    made.heap(["host:fill@app.cc:9", ("host", "push_back", "/usr/include/c++/12/vector", 1),
               ("host", function, file, 2)], 4, 100)
    recording = saved(made)
    assert row(recording.report(), "fill")[::6] == ["400 B", "app.cc:9"]
    assert recording.folded("alloc_space").leaf(function).total == 400


@pytest.mark.parametrize("wrappers", [
    "g_malloc0_n", "zcalloc;ztrycalloc_usable", "g_strdup;g_malloc", "Tcl_Alloc", "ngx_pcalloc",
    "sqlite3_malloc;0x100@:4", "av_mallocz", "llvm::safe_malloc(unsigned long)", "xrealloc.part.0"])
def test_wrappers_allocate_for_their_caller(saved, wrappers):
    made = Synthetic()
    made.heap(["host:main", "host:fill@app.c:9", *(f"host:{name}" for name in wrappers.split(";"))],
              4, 100)
    recording = saved(made)
    assert row(recording.report(), "fill")[::6] == ["400 B", "app.c:9"]
    assert [(each["function"], each["self"]["alloc_space"])
            for each in as_json(recording, "-m", "alloc_space")["functions"]
            if each["requested"]["alloc_space"]] == [("fill", 0)]


@pytest.mark.parametrize("function", ["frame_alloc", "malloc_test", "allocate_table", "0x100@:4"])
def test_other_functions_allocate_for_themselves(saved, function):
    made = Synthetic()
    made.heap(f"host:main;host:{function}", 4, 100)
    [leaf, main] = as_json(saved(made), "-m", "alloc_space")["functions"]
    assert (leaf["requested"]["alloc_space"], main["requested"]["alloc_space"]) == (400, 0)


def test_unnamed_function_is_one_row_and_a_crash_keeps_its_exact_address(saved):
    made = Synthetic()
    made.cpu("host:0x100@:4", 2)
    made.cpu("host:0x100@:32", 3)
    made.crash(signal.SIGILL, "host:0x100@:32", 0)
    recording = saved(made)
    assert recording.folded().stacks == {("host+0x100",): 5}
    assert as_json(recording)["endings"][0]["stack"][0]["address"] == "0x120"


def test_dependency_works_for_its_caller_and_generated_code_is_own_code(saved):
    made = Synthetic()
    made.module("/a.so")
    made.module("/libdep.so", synthetic.DEPENDENCY, "a.so")
    made.module("[jit]", synthetic.GENERATED, "a.so", name="jit")
    made.module("/b.so")
    made.cpu("host:main;a.so:run;jit:hot", 1)
    made.cpu("host:main;b.so:run;libdep.so:help", 10)
    made.cpu("host:start;libdep.so:pool", 100)
    made.cpu("host:start;libdep.so:pool;b.so:task", 1000)
    made.cpu("[unsampled]", 0, unsampled=5)
    recording = saved(made)
    report = as_json(recording)
    assert {name: (each["samples"], each["own_cpu"] // 10**6) for name, each
            in by_name(report["plugins"]).items()} == {"a.so": (101, 1), "b.so": (1010, 1000)}
    assert (report["host"]["cpu"], report["unsampled_cpu"]) == (0, 5 * 10**6)
    assert recording.folded("samples", "--plugin", "a.so").total == 101


def test_plugins_of_one_file_name_stay_apart_and_rebuilds_do_not(saved):
    made = Synthetic()
    for name, path, blocks in ("x", "/x/p.so", 1), ("y", "/y/p.so", 4), ("y2", "/y/p.so", 3):
        made.module(path, name=name)
        made.heap(f"{name}:run", blocks, 100, name, own_peak=blocks)
    plugins = by_name(as_json(saved(made))["plugins"])
    assert {name: (each["alloc_objects"], each["peak_space"], each["loads"])
            for name, each in plugins.items()} == {"/x/p.so": (1, 100, 1), "/y/p.so": (7, 400, 2)}


@pytest.mark.parametrize("options, samples", [
    (["--plugin", "cod*"], 700), (["--plugin", "/plugins/*"], 900),
    (["--plugin", "codec.so", "--plugin", "filter.so"], 900), (["--plugin", "libc.so*"], 350),
    (["--thread", "work*"], 200), (["--thread", "100"], 800), (["--function", "transform"], 550),
    (["--time", ":1"], 700), (["--time", " 1.0s : "], 300),
    (["--function", "memcpy", "--time", "1:2"], 200)])
def test_filters_keep_what_they_name(saved, options, samples):
    assert as_json(saved(player()), *options)["totals"]["samples"] == samples


@pytest.mark.parametrize("given, counted, samples, slow_calls", [
    ("0.005:0.045", (0, 100), 60, []), ("0.105:0.135", (100, 200), 78, [20]),
    ("0.175:0.176", (100, 200), 78, [8]), ("0.16:0.221", (100, 300), 118, [8, 30]),
    ("0.1:0.2", (100, 200), 78, [20, 8])])
def test_range_counts_the_slices_and_slow_calls_that_it_touches(
        plugprof, saved, given, counted, samples, slow_calls):
    recording = saved(synthetic.effects())
    report = as_json(recording, "--time", given)
    assert report["time"] == {"from": counted[0] * 10**6, "to": counted[1] * 10**6}
    assert report["totals"]["samples"] == samples
    assert report["totals"]["slow_time"] == sum(slow_calls) * 10**6
    assert [call["duration"] // 10**6
            for timed in report["calls"] for call in timed["slowest"]] == slow_calls
    text = plugprof.run("report", "--time", given, recording.path).stdout
    assert f"Only time from {counted[0] / 1000:g} s to {counted[1] / 1000:g} s." in text


def test_peak_under_a_plugin_filter_is_the_plugins_own(saved):
    recording = saved(player())
    assert recording.folded("peak_space").through("decode").total == 1000
    assert recording.folded("peak_space", "--plugin", "codec.so").total == 8000


@pytest.mark.parametrize("options, words", [
    (["--plugin", "nope*"], "'nope*' matched no library. Seen: codec.so, filter.so, host"),
    (["--thread", "7"], "Seen: main (100), worker (101)"),
    (["--callers", "trans"], "'*trans*'"), (["--time", "2:1"], "the earlier first"),
    (["--time", "nan:"], "not a range"), (["-m", "speed"], "alloc_space"),
    (["--threshold", "101"], "0 to 100"), (["--debug-dir", "absent"], "absent"),
    (["--callers", "a", "--source", "b"], "Give one")])
def test_bad_option_names_the_remedy(plugprof, saved, options, words):
    result = plugprof.run("report", *options, saved(player()).path, status=2)
    assert words in result.stderr and not result.stdout


def test_glob_that_misses_beside_one_that_matches_is_a_warning(plugprof, saved):
    result = plugprof.run("report", "--plugin=codec.so", "--plugin=x", saved(player()).path)
    assert "'x' matched no library" in result.stderr and row(result.stdout, "codec.so")


def test_tree_callers_and_threads(saved):
    recording = saved(player())
    tree = [re.split(r"\s{2,}(?=[a-z├└│↳])", line)[1:-1] for line in
            recording.report("--tree", "--threshold", "12").splitlines() if "%  " in line]
    assert [" ".join(names) for names in tree] == [
        "main", "↳ decode", "├ transform", "│ ↳ butterfly", "└ memcpy", "worker", "↳ blur",
        "↳ memcpy"]
    callers = recording.report("--callers", "memcpy")
    assert row(callers, "├ blur")[:2] == ["200 ms", "57.1%"]
    assert row(callers, "└ decode")[:2] == ["150 ms", "42.9%"]
    assert row(recording.report("--threads"), "worker")[:6] == [
        "100", "101", "worker", "200 ms", "20.0%", "3"]


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_source_is_annotated_line_by_line(saved, tmp_path, start, newline):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/codec.c").write_bytes(
        (start + "".join(f"\tline{number};{newline}" for number in range(1, 40))).encode())
    recording = saved(player())
    text = recording.report("--source", "transform", "--source-dir", "src")
    assert row(text, "line20;") == ["500 ms", "20", "line20;"]
    assert row(text, "line22;") == ["50.0 ms", "50.0 ms", "22", "line22;"]
    assert re.findall(r"line(\d+);$", text, re.M) == [str(line) for line in range(18, 25)]
    assert "--source-dir" in recording.report("--source", "transform")


def test_wall_time_is_shown_when_recorded(saved):
    text = saved(player(features=synthetic.HAS_CPU | synthetic.HAS_WALL)).report()
    assert row(text, "codec.so")[1:3] == ["1.00 s", "700 ms"]
    assert row(text, "memcpy")[:4] == ["650 ms", "50.0%", "650 ms", "350 ms"]


def test_sampled_heap_is_marked_with_its_error(saved):
    # 1.96 * sqrt(600 / 60,000) is 19.6 %.
    assert row(saved(player(heap_sample=600)).report(), "blur")[:2] == ["~60,000 B", "±19.6%"]


def test_crash_has_its_place_address_and_every_last_stack(saved):
    made = player()
    made.crash(signal.SIGSEGV, synthetic.RUN_CODEC + ";libc.so.6:memcpy", 0x18)
    made.last_stack("worker", "host:worker;filter.so:blur@filter.c:7")
    recording = saved(made)
    ending = recording.report().partition("How it ended")[2]
    assert ("crashed with SIGSEGV after 2.00 s in memcpy (libc.so.6), under decode "
            "(codec.c:10, codec.so), touching address 0x18") in ending
    assert "thread 101 (worker)" in ending and row(ending, "blur")[2] == "filter.c:7"
    [crash] = as_json(recording)["endings"]
    assert (crash["signal"], crash["address"], crash["stack"][1]["line"]) == ("SIGSEGV", "0x18", 10)


def test_verdict_is_shown_for_the_plugins_that_are_kept(plugprof, specimen):
    plugprof.run("check", "-o", "run.plugprof", "--", specimen("strict_host"), "-u", "-w0",
                 specimen("leaky"), status=23)
    recording = plugprof.open("run.plugprof")
    assert "leak_direct" in recording.report().partition("Left behind at unload")[2]
    assert as_json(recording, "--plugin=leaky.so")["verdict"]["plugins"][0]["lost_bytes"] == 5333
    other = as_json(recording, "--plugin=libc.so*")["verdict"]
    assert (other["plugins"], other["errors"]) == ([], 0)


def test_blind_spots_add_up(saved):
    made = player()
    for count in 1000, 234:
        made.add(synthetic.BLIND_SPOT, "lost_samples", "samples were lost", count, 1)
    assert "1,234 samples were lost" in saved(made).report().partition("Blind spots")[2]


@pytest.mark.parametrize("spoil, cause", [
    (lambda data: data[:-5], "was cut"), (lambda data: data[:-5] + b"\xff" * 5, "is damaged")])
def test_spoilt_file_gives_its_readable_part_and_says_so(plugprof, saved, spoil, cause):
    recording = saved(player())
    recording.path.write_bytes(spoil(recording.path.read_bytes()))
    result = plugprof.run("report", "--json", recording.path)
    report = json.loads(result.stdout)
    assert (report["complete"], report["totals"]["samples"]) == (False, 700)
    assert cause in result.stderr and "INCOMPLETE" in recording.report()


@pytest.mark.parametrize("made, options, why", [
    (Synthetic, [], "did not run for long enough"), (player, ["-m", "wall"], "--wall"),
    (player, ["--time", "5:"], "filters"), (player, ["-m", "leaked_space"], "plugprof check")])
def test_empty_profile_says_why(saved, made, options, why):
    assert why in saved(made()).report(*options)


def test_recordings_merge_by_function(saved):
    elsewhere = Synthetic()
    elsewhere.module("/opt/other/codec.so", build_id="ffff")
    elsewhere.cpu("host:main;codec.so:butterfly@math.h:9", 11)
    report = as_json(saved(player()), saved(elsewhere, "other.plugprof").path)
    assert by_name(report["plugins"])["codec.so"]["samples"] == 711
    assert by_name(report["functions"], "function")["butterfly"]["self"]["samples"] == 511


@pytest.mark.parametrize("options", [[], ["--tree"], ["--threads"], ["--callers", "*script*"],
                                     ["--source", "*script*"]])
def test_hostile_names_stay_text(saved, options):
    text = saved(synthetic.hostile()).report("--full-names", *options)
    assert synthetic.HOSTILE_SHOWN in text
    assert all(line.isprintable() for line in text.split("\n")) and "\ufffd" not in text


@pytest.mark.parametrize("width", [80, 100])
def test_text_fits_the_width_and_shortens_templates(plugprof, saved, width):
    name = "void std::vector<int, std::allocator<int> >::grow<int>(int&&)"
    made = player()
    made.cpu((("codec.so", name, "", 0),), 900)
    made.cpu((("codec.so", "x" * 300, "/" + "y" * 300, 1),), 900)
    recording = saved(made)
    text = plugprof.run("report", recording.path.name, env={"COLUMNS": width}).stdout
    assert max(map(len, text.splitlines())) <= width and row(text, "std::vector<>::grow<>")
    assert name in recording.report("--full-names") and "x" * 300 in recording.report()


@pytest.mark.parametrize("env, has_colour", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals_that_want_it(plugprof, saved, env, has_colour):
    ours, theirs = pty.openpty()
    plugprof.run("report", "--threads", saved(player()).path, stdout=theirs, env=env)
    os.close(theirs)
    assert (b"\x1b[" in os.read(ours, 4096)) == has_colour
    os.close(ours)
