"""`--baseline`, and the commands in which a finding occurred."""

import json
import re
import sys
from xml.etree import ElementTree

import pytest

from support import tree
from support.programs import need
from support.verdicts import ERRORS, INCOMPLETE, check, cycle

HEADER = """#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
static void *volatile sink;
static void handler(int number) { (void)number; }
#define LOSE(size) (sink = malloc(size), sink = 0)
"""
KNOWN = "void run(void) {\nLOSE(100);\n}\n"
HELPER = "__attribute__((noinline)) static void lose(void) { LOSE(100); }\n"


@pytest.fixture
def build(shell, tmp_path):
    def make(text, *flags, path="p.so"):
        source = (tmp_path / path).with_name("p.c")
        source.parent.mkdir(exist_ok=True)
        source.write_text(HEADER + text)
        shell.run("gcc", "-w", "-shared", "-fPIC", *(flags or ["-g"]), source, "-o", path)
        return "--call=run", f"./{path}"
    return make


@pytest.fixture
def accept(plugprof, tmp_path):
    """Makes known.json, and returns its path."""
    def run(*arguments, command="cycle", status=ERRORS):
        plugprof.run(command, "--json", "known.json", *arguments, status=status)
        return tmp_path / "known.json"
    return run


@pytest.fixture
def gate(plugprof):
    return lambda *arguments, **options: cycle(plugprof, "--baseline=known.json", *arguments,
                                               **options)


def new_lines(verdict):
    """Counted from the end of HEADER."""
    return [finding["stack"][0]["line"] - HEADER.count("\n") for finding in verdict.findings
            if not finding["known"]]


@pytest.mark.parametrize("before, after", [(["-g"], ["-g", "-O2"]), (["-g", "-O2"], ["-g"]),
                                           (["-s"], ["-s"]), (["-O1"], ["-O1", "-g"])])
def test_baseline_survives_moved_lines_a_rebuild_and_another_folder(build, accept, gate, before,
                                                                    after):
    text = HELPER + "void run(void) { lose(); }\n"
    accept(*build(text, *before, path="p.so.1.0"))
    verdict = gate("-n7", *build("int moved(int x) { return x * 7; }\n\n" + text, *after,
                                 path="else where/p.so.1.1"))

    assert (verdict.only()["known"], verdict.json["errors"]) == (True, 0)
    assert "known.json: 1 known finding\n" in verdict.text and "error" not in verdict.text


def test_baseline_survives_inlining_in_cxx(shell, accept, gate, tmp_path):
    (tmp_path / "p.cpp").write_text("""#include <memory>
#include <vector>
namespace { struct Node { std::shared_ptr<Node> next; }; }
void *volatile sink;
template <class T> static T *make(int size) { return new T(size); }
static void knot() { auto node = std::make_shared<Node>(); node->next = node; }
extern "C" void run() {
    sink = make<std::vector<int>>(40); knot(); [] { sink = new int[9]; }(); sink = 0; }
""")
    for level in "-O0", "-O2":
        (tmp_path / f"at{level}").mkdir()
        shell.run("g++", "-g", level, "-fno-gnu-unique", "-shared", "-fPIC", "p.cpp", "-o",
                  f"at{level}/p.so")
    accept("--call=run", "at-O0/p.so")

    assert [each["known"] for each in gate("--call=run", "at-O2/p.so").findings] == [True] * 3


@pytest.mark.parametrize("text, line, words", [
    ("void run(void) {\nLOSE(1);\nLOSE(100);\n}\n", 2, "1 B lost"),
    ("void run(void) {\nLOSE(100);\nLOSE(100);\n}\n", 3, "100 B lost"),
    ("void run(void) {\nLOSE(200);\n}\n", 2, "200 B for each load, and the baseline has 100 B"),
    ("void run(void) {\nfor (int i = 0; i < 2; i++) LOSE(50);\n}\n", 2, "2 for each load"),
    ("void other(void) { LOSE(100); }\nvoid run(void) { other(); }\n", 1, "fixed: p.c:")])
def test_new_or_larger_finding_fails(build, accept, gate, text, line, words):
    accept(*build(KNOWN))
    verdict = gate(*build(text), status=ERRORS)

    assert (new_lines(verdict), verdict.json["errors"]) == ([line], 1)
    assert words in verdict.text


def test_slightly_larger_finding_passes(build, accept, gate):
    accept(*build(KNOWN))

    assert gate(*build(KNOWN.replace("100", "140"))).only()["bytes"] % 140 == 0


def test_new_caller_of_a_known_function_fails(build, accept, gate):
    accept(*build(HELPER + "void run(void) { lose(); }\n"))
    verdict = gate(*build(HELPER + "void b(void) { lose(); }\nvoid run(void) { lose(); b(); }\n"),
                   status=ERRORS)

    assert [each["stack"][1]["function"] for each in verdict.findings if not each["known"]] == ["b"]


@pytest.mark.parametrize("loads, status", [(2, 0), (5, ERRORS), (8, ERRORS)])
def test_leak_that_spreads_to_more_loads_fails(build, accept, gate, loads, status):
    text = ('void run(void) { const int load = *(getenv("LOAD") ?: "0") - 47;\n'
            'setenv("LOAD", (char[]){ 48 + load, 0 }, 1);\nif (load <= LOADS) LOSE(100); }\n')
    accept("-n8", *build(text, "-g", "-DLOADS=1"))
    said = gate("-n8", *build(text, "-g", f"-DLOADS={loads}"), status=status).text

    assert (f"in {loads} of 8 loads, and in the baseline in 1 of 8" in said) == bool(status)


def test_known_misuse_passes_and_the_same_at_another_line_fails(build, accept, gate):
    text = "void run(void) {\nsink = malloc(8); free(sink); free(sink);\n"
    accept(*build(text + "}\n"))
    assert gate(*build("\n" + text + "}\n")).only()["kind"] == "double_free"

    verdict = gate(*build(text + "sink = malloc(9); free(sink); free(sink);\n}\n"), status=ERRORS)
    assert new_lines(verdict) == [3]


def test_another_signal_at_a_known_line_fails(build, accept, gate):
    text = "void run(void) { signal(SIGUSR1, handler); }\n"
    accept("-n1", *build(text))
    gate("-n1", *build("\n" + text))

    assert "SIGUSR2" in gate("-n1", *build(text.replace("USR1", "USR2")), status=ERRORS).text


def test_fixed_finding_is_named_in_every_format(build, accept, gate, tmp_path):
    accept(*build('void run(void) {\nLOSE(100);\nopen("/dev/null", O_RDONLY);\n}\n'))
    verdict = gate("--junit=out.xml", *build(KNOWN))
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")

    assert [(each["kind"], each["place"]) for each in verdict.json["baseline"]["fixed"]] == [
        ("fd", "p.c:10")]
    assert "fixed: p.c:10: p.so: 1 descriptor left open" in verdict.text
    assert suite.get("failures") == "0" and "known error" in suite.find(".//system-out").text


def test_finding_of_a_plugin_that_was_not_loaded_is_not_fixed(build, accept, gate):
    accept(*build(KNOWN))
    baseline = gate(*build(KNOWN, path="q.so"), status=ERRORS).json["baseline"]

    assert (baseline["known"], baseline["fixed"], baseline["unchecked"]) == (0, [], 1)


@pytest.mark.parametrize("name", ["leaky", "lazy_leaked", "lazy_destroyed", "pinned_unique"])
def test_baseline_holds_every_kind(plugprof, accept, specimen, name):
    host = ["--strict", specimen("strict_host"), "-u", "-r3", "-w0", specimen(name)]
    accept(*host, command="check")
    verdict = check(plugprof, "--baseline=known.json", *host)

    assert {finding["known"] for finding in verdict.findings} == {True}
    assert verdict.json["baseline"]["fixed"] == []


def test_baseline_accepts_its_own_blind_spots_alone(build, accept, gate):
    plugin = build("void run(void) {}\n")
    accept("--alloc-function=absent", *plugin, status=INCOMPLETE)
    verdict = gate("--alloc-function=absent", *plugin)
    other = gate("--alloc-function=absent", "--alloc-function=gone", *plugin, status=INCOMPLETE)

    assert not verdict.json["complete"] and "known blind spot: " in verdict.text
    assert {"gone" in spot["message"]: spot["known"] for spot in other.json["blind_spots"]} == {
        True: False, False: True}


def test_run_that_checked_nothing_never_passes(plugprof, accept):
    accept("true", command="check", status=INCOMPLETE)
    check(plugprof, "--baseline=known.json", "true", status=INCOMPLETE)


def test_edited_baseline_is_read(build, accept, gate):
    path = accept(*build(KNOWN))
    known = json.loads(path.read_text())
    known["plugins"][0]["findings"][0].update(bytes=None, ticket="é")
    text = json.dumps(known, indent="\t", sort_keys=True, ensure_ascii=False)
    path.write_bytes(("\ufeff\n" + text + " \n\n").replace("\n", "\r\n").encode())

    assert gate(*build(KNOWN.replace("100", "9000"))).only()["known"]


@pytest.mark.parametrize("text, words", [
    ("", "known.json:1:"), ('{"version": 1,\n"plugins": [],\n}', "known.json:3:"),
    ("{\n<<<<<<< HEAD\n", "known.json:2:"), ("[]", ".version is missing"),
    ('{"version": 2, "plugins": []}', ".version is 2"),
    ('{"version": 1, "plugins": [{"path": "p.so"}]}', ".plugins[0].findings is missing"),
    ('{"version": 1, "plugins": [{"path": "p", "findings": [{"kind": "hep"}]}]}', 'is "hep"'),
    ('{"version": 1, "plugins": [], "blind_spots": [{"kind": "a", "message": "", "count": "3"}]}',
     '.blind_spots[0].count is "3", and must be a number')])
def test_bad_baseline_gets_its_place_before_the_host_runs(plugprof, tmp_path, text, words):
    (tmp_path / "known.json").write_text(text)
    result = plugprof.run("check", "--baseline=known.json", "echo", "ran", status=125)

    assert words in result.stderr and result.stdout == ""


@pytest.mark.parametrize("options, words", [
    (["--baseline=missing"], "No such file"), (["--baseline=."], "Is a directory"),
    (["--baseline=known.json", "--json=./known.json"], "write over the baseline")])
def test_unusable_baseline_is_refused(plugprof, tmp_path, options, words):
    (tmp_path / "known.json").write_text('{"version": 1, "plugins": []}')

    assert words in plugprof.run("check", *options, "true", status=125).stderr


RUNNERS = {
    "CTest": ("CMakeLists.txt", """cmake_minimum_required(VERSION 3.20)
project(codec NONE)
enable_testing()
add_test(NAME good COMMAND env CASE=good {host} {plugin} 1)
add_test(NAME bad COMMAND env CASE=bad {host} {plugin} 2)
""", ["cmake", "-B", "build", "."], "libcodec.so 2"),
    "Meson": ("meson.build", """project('codec')
test('good', find_program('{host}'), args: ['{plugin}', '1'], env: ['CASE=good'])
test('bad', find_program('{host}'), args: ['{plugin}', '2'], env: ['CASE=bad'])
""", ["meson", "setup", "build"], "libcodec.so 2"),
    "pytest": ("test_codec.py", """import ctypes, os, pytest
@pytest.mark.parametrize("case", ["good", "bad"])
def test_run(case):
    os.environ["CASE"] = case
    ctypes.CDLL("{plugin}").plugin_run()
""", ["true"], "test_codec.py::test_run[bad]")}


@pytest.mark.parametrize("runner", RUNNERS)
def test_manuals_recipe_names_the_test_that_leaks(plugprof, shell, build, compile, tmp_path,
                                                  runner):
    name, text, setup, ending = RUNNERS[runner]
    build('void plugin_run(void) { if (!strcmp(getenv("CASE"), "bad")) LOSE(100); }\n',
          path="libcodec.so")
    (tmp_path / name).write_text(text.format(host=compile(tree.ROOT / "examples/host.c"),
                                             plugin=tmp_path / "libcodec.so"))
    shell.run(need(setup[0]), *setup[1:])
    recipe = re.search(rf"^\| {runner} \| `(.*)` \|$", (tree.ROOT / "docs/ci.md").read_text(), re.M)
    script = recipe[1].replace("\\|", "|").replace("python3", sys.executable).replace(
        "plugprof check", f"{plugprof.program} check --json v.json --junit v.xml")
    said = shell.run("bash", "-c", script, status=ERRORS).stderr
    verdict = json.loads((tmp_path / "v.json").read_text())
    [finding] = verdict["plugins"][0]["findings"]
    [command] = finding["commands"]

    assert command.endswith(ending) and verdict["complete"]
    assert f"  command: {command}\n" in said
    assert command in ElementTree.parse(tmp_path / "v.xml").find(".//failure").text


def test_finding_names_its_first_commands_and_counts_all(plugprof, build, compile):
    build("void plugin_run(void) { LOSE(100); }\n")
    host = compile(tree.ROOT / "examples/host.c")
    verdict = check(plugprof, "sh", "-c", f"for n in 1 1 2 3 4 5 6 7; do {host} ./p.so $n; done",
                    status=ERRORS)

    assert verdict.only()["commands"] == [f"{host} ./p.so {n}" for n in range(1, 6)]
    assert verdict.only()["command_count"] == 7 and "command: and 2 more" in verdict.text
