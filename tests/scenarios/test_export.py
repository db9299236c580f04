"""`plugprof export`, read back by the tools that each format is for."""

import json
import re

import pytest
from support import synthetic, tree
from support.programs import need
from support.synthetic import player

EVERYTHING = synthetic.HAS_CPU | synthetic.HAS_HEAP | synthetic.HAS_WALL | synthetic.HAS_CHECK
TOTALS = dict(samples=1000, cpu=10**9, wall=13 * 10**8, alloc_objects=15, alloc_space=72000,
              inuse_objects=3, inuse_space=3000, peak_space=41000, temp_objects=1,
              leaked_objects=2, leaked_space=2000, held_objects=0, held_space=0)


@pytest.fixture
def recording(plugprof, tmp_path):
    return plugprof.open(player(features=EVERYTHING).save(tmp_path / "run.plugprof"))


@pytest.fixture
def speedscope(plugprof, shell):
    """Exports, and returns the file once it has passed speedscope's own schema."""
    if not (tree.ROOT / "node_modules/speedscope").exists():
        pytest.skip("speedscope is not installed; run `npm ci`")

    def export(*arguments):
        text = plugprof.run("export", "-f", "speedscope", "-o", "-", *arguments).stdout
        shell.run(need("node"), tree.TESTS / "page/speedscope-schema.js", input=text)
        return json.loads(text)
    return export


def test_folded_has_a_line_for_each_stack(plugprof, recording):
    assert sorted(plugprof.run("export", "-f", "folded", recording.path).stdout.splitlines()) == [
        "main;decode;memcpy 150", "main;decode;transform 50", "main;decode;transform;butterfly 500",
        "main;host+0x1234 100", "worker;blur;memcpy 200"]


def test_calls_from_two_lines_merge_however_many_callees_there_are(plugprof, tmp_path):
    made = synthetic.Synthetic()
    for line in 1, 2:
        for number in range(30):
            made.cpu(f"host:main@a.c:{line};host:callee_{number}", number + 1)
    text = plugprof.run("export", "-f", "folded", made.save(tmp_path / "run.plugprof")).stdout
    assert text.splitlines() == [f"main;callee_{number} {2 * number + 2}"
                                 for number in reversed(range(30))]


def test_every_metric_has_its_total_in_folded_and_json(recording):
    assert {metric: recording.folded(metric).total for metric in TOTALS} == TOTALS
    assert json.loads(recording.report("--json"))["totals"] == TOTALS


def test_pprof_agrees_on_every_total(plugprof, go_pprof, recording):
    plugprof.run("export", "-f", "pprof", recording.path)
    for metric, total in TOTALS.items():
        unit = "ns" if metric in ("cpu", "wall") else "B" if "space" in metric else "minimum"
        top = go_pprof("-top", f"-sample_index={metric}", f"-unit={unit}", "run.pb.gz")
        assert int(re.search(r"of (\d+)\w* total", top)[1]) == total, metric


def test_pprof_has_mappings_inlined_lines_and_labels(plugprof, go_pprof, recording):
    plugprof.run("export", "-f", "pprof", recording.path)
    assert re.search(r"/plugins/codec.so c0dec0de", go_pprof("-raw", "run.pb.gz"))
    lines = go_pprof("-top", "-lines", "run.pb.gz")
    assert re.search(r"500 .* butterfly math.h:3 \(inline\)", lines)
    assert "for 700, 70" in go_pprof("-top", "-tagfocus=plugin=codec.so", "run.pb.gz")
    assert "for 200, 20" in go_pprof("-top", "-tagfocus=thread=worker", "run.pb.gz")


def test_pprof_agrees_with_report_on_a_real_run(plugprof, go_pprof, specimen):
    real = plugprof.record(specimen("strict_host"), "-w20", "-u", specimen("twins"),
                           env={"SPLIT_MS": 50})
    plugprof.run("export", "-f", "pprof", "-o", "real.pb.gz", real.path)
    totals = json.loads(real.report("--json"))["totals"]
    for metric in "samples", "alloc_objects":
        top = go_pprof("-top", f"-sample_index={metric}", "real.pb.gz")
        assert f"of {totals[metric]} total" in top and "omega_" in top


def test_speedscope_has_a_valid_profile_for_each_thread(speedscope, recording):
    file = speedscope("-m", "cpu", recording.path)
    names = [frame["name"] for frame in file["shared"]["frames"]]
    main, worker = file["profiles"]
    assert (main["name"], main["unit"], sum(main["weights"])) == (
        "main (100)", "nanoseconds", 8 * 10**8)
    assert [[names[index] for index in stack] for stack in worker["samples"]] == [
        ["worker", "blur", "memcpy"]]


def test_empty_export_is_valid_and_says_why(plugprof, speedscope, go_pprof, tmp_path):
    path = synthetic.Synthetic().save(tmp_path / "empty.plugprof")
    assert "long enough" in speedscope(path)["profiles"][0]["name"]
    assert "long enough" in plugprof.run("export", "-f", "pprof", path).stderr
    assert "samples/count" in go_pprof("-raw", "empty.pb.gz")


@pytest.mark.parametrize("hertz, metric, warns", [
    (100, "samples", True), (100, "cpu", False), (1000, "samples", False)])
def test_merging_samples_of_two_rates_is_warned_of(plugprof, recording, tmp_path, hertz, metric,
                                                   warns):
    other = player(hertz=hertz).save(tmp_path / "other.plugprof")
    for command in ["report"], ["export", "-f", "folded"]:
        result = plugprof.run(*command, "-m", metric, recording.path, other)
        assert ("different rates" in result.stderr) == warns


def test_hostile_name_stays_one_frame_in_every_format(plugprof, speedscope, go_pprof, tmp_path):
    path = synthetic.hostile().save(tmp_path / "run.plugprof")
    shown = synthetic.HOSTILE_SHOWN
    assert plugprof.open(path).folded().stacks == {("main", shown.replace(";", ":")): 10}
    assert speedscope(path)["shared"]["frames"][1]["name"] == shown
    assert json.loads(plugprof.open(path).report("--json"))["functions"][0]["function"] == shown
    plugprof.run("export", "-f", "pprof", path)
    assert shown in go_pprof("-raw", "run.pb.gz")


def test_hostile_name_stays_text_in_a_message(plugprof, tmp_path):
    path = synthetic.hostile().save(tmp_path / "run.plugprof")
    assert synthetic.HOSTILE_SHOWN in plugprof.run("export", "-f", "folded", path).stderr


@pytest.mark.parametrize("options, words", [
    ([], "-f with html"), (["-f", "svg"], "'svg' is not a format"),
    (["-f", "html", "-o", "absent/page"], "cannot write absent/page"),
    (["-f", "folded", "-o", "/dev/full"], "No space"),
    (["-f", "folded", "-o", "run.plugprof"], "is a recording"),
    (["-f", "folded", "-o", "newer"], "is a recording"),
    (["-f", "folded", "-o", "kept", "--plugin", "x"], "matched no library")])
def test_failed_export_says_why_and_loses_nothing(plugprof, recording, tmp_path, options, words):
    (tmp_path / "kept").write_text("earlier")
    (tmp_path / "newer").write_bytes(b"PLUGPROF\2\0\0\0")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert words in plugprof.run("export", *options, recording.path, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


class TestDebugDir:
    @pytest.fixture
    def build(self, compile, shell, tmp_path):
        """Strips a build of the split specimen, and keeps its debug file in a folder."""
        def build(folder, *flags):
            plugin = compile(tree.TESTS / "specimens/split_plugin.c", "-Wl,--build-id", *flags,
                             shared=True, name=f"{folder}/plugins/split.so")
            (tmp_path / folder / "debug/deep").mkdir(parents=True)
            shell.run("objcopy", "--only-keep-debug", plugin, f"{folder}/debug/deep/split.so.debug")
            shell.run("strip", plugin)
            return plugin.parent
        return build

    @pytest.fixture
    def stripped(self, plugprof, specimen, build):
        return plugprof.record(specimen("strict_host"), "-w0", build("shipped"),
                               options=["--no-cpu"], env={"SPLIT_MS": 1})

    def test_matching_file_gives_names_and_lines(self, stripped):
        assert "alpha_alloc_batch" not in stripped.folded("alloc_objects").frames
        named = stripped.folded("alloc_objects", "--debug-dir", "shipped")
        assert named.chain("plugin_main", "alpha_outer", "alpha_alloc_batch").total == 100
        assert "split_plugin.c:" in stripped.report("--debug-dir", "shipped/debug")

    def test_file_of_another_build_is_refused_by_name(self, plugprof, stripped, build):
        build("rebuilt", "-O1")
        result = plugprof.run("report", "--debug-dir", "rebuilt/debug", stripped.path)
        assert "refused rebuilt/debug/deep/split.so.debug" in result.stderr
        assert "alpha_alloc" not in result.stdout
