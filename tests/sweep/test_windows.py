"""`check` in programs that MSVC built, under Debian 12's Wine and a newer one."""

import fnmatch
import shutil
from pathlib import Path

import pytest

from support.verdicts import ERRORS, INCOMPLETE, check, cycle
from support.wine import (
    TARGET, Wine, compile_windows, need_newer_wine, need_windows_node, need_windows_python)

HERE = Path(__file__).resolve().parent
CALLS = 20
# Node's own streams do not work on Wine's pipes.
NODE_WORK = """const crypto = require("crypto"), zlib = require("zlib");
    for (let i = 0; i < 100; i++)
        zlib.gunzipSync(zlib.gzipSync(crypto.createHash("sha256").update(`${i}`).digest()));
    fs.promises.readFile(process.execPath).then(() => fs.writeSync(1, "done"));"""


@pytest.fixture(scope="session", params=["debian-12", "newer"])
def running_wine(request, public):
    programs = need_newer_wine() if request.param == "newer" else None
    with Wine(public / request.param, programs).stopped_afterwards() as wine:
        wine.start()
        yield wine


@pytest.fixture
def python(wine, shell):
    program = need_windows_python()
    shell.environment.update(PYTHONMALLOC="malloc", PYTHONDONTWRITEBYTECODE="1",
                             WINEPATH=str(program.parent / "Library/bin"))
    return program


def errors_and_warnings(verdict):
    assert verdict.json["complete"], verdict.text
    return [finding for finding in verdict.findings if finding["severity"] != "note"]


@pytest.fixture
def plant(tmp_path):
    """Builds a file of planted/ as `name`. It returns a function that tests a verdict on it."""
    def build(source, name, *flags):
        path = HERE / "planted" / source
        [line] = [number for number, code in enumerate(path.read_text().splitlines(), 1)
                  if "LOSE(" in code]
        compile_windows(tmp_path, path, "-w", "-DO_CLOEXEC=0", '-DTALLY="tally"', *flags,
                        shared=True, name=name)
        (tmp_path / "tally").touch()

        def expect(verdict):
            findings = errors_and_warnings(verdict)
            assert {(each["kind"], each["severity"], each["place"]) for each in findings} == {
                ("heap", "error", f"{source}:{line}")}, verdict.text
            assert len((tmp_path / "tally").read_text()) == CALLS
            # A stale word can keep the last one.
            assert CALLS - 1 <= sum(each["count"] for each in findings) <= CALLS
        return expect
    return build


def test_pythons_modules_pass(plugprof, python, tmp_path, request):
    shutil.copy(HERE / "work/python.py", tmp_path / "work.py")
    for _ in range(request.config.getoption("repeats")):
        verdict = check(plugprof, "wine", python, "work.py")

        assert errors_and_warnings(verdict) == [], verdict.text
        names = [Path(plugin["path"]).name for plugin in verdict.json["plugins"]]
        assert {"_ssl.pyd", "_sqlite3.pyd", "_decimal.pyd", "_ctypes.pyd"} <= set(names)


def test_pythons_own_allocator_is_a_blind_spot(plugprof, python):
    del plugprof.shell.environment["PYTHONMALLOC"]

    verdict = check(plugprof, "wine", python, "-c", "import _decimal", status=INCOMPLETE)

    assert verdict.blind_spots == ["pool_allocator"] and "PYTHONMALLOC=malloc" in verdict.text


def test_leak_in_a_python_module_is_found_at_its_line(plugprof, python, plant):
    [library] = fnmatch.filter(map(str, python.parent.iterdir()), "*/python3??.dll")
    expect = plant("python.c", "planted.pyd", f"-I{python.parent / 'include'}", library)

    expect(check(plugprof, "wine", python, "-c",
                 f"import planted; [planted.work(i) for i in range({CALLS})]", status=ERRORS))


def test_leak_in_a_node_addon_is_found_at_its_line(plugprof, wine, plant, tmp_path):
    node = need_windows_node()
    (tmp_path / "node.def").write_text("LIBRARY node.exe\nEXPORTS\nnapi_create_function\n")
    plugprof.shell.run(f"{TARGET}-dlltool", "--input-def=node.def", "--output-lib=node.a")
    expect = plant("node.c", "planted.node", tmp_path / "node.a")

    verdict = check(plugprof, "wine", node, "-e",
                    f'for (let i = 0; i < {CALLS}; i++) require("./planted.node")(); {NODE_WORK}',
                    status=ERRORS)

    expect(verdict)


@pytest.mark.parametrize("name", ["ffi-8", "libbz2", "libcrypto-3-x64", "libexpat", "liblzma",
                                  "libmpdec-4", "libssl-3-x64", "libzstd", "sqlite3", "zlib"])
def test_library_that_msvc_built_leaves_nothing(plugprof, python, name):
    verdict = cycle(plugprof, "-n3", python.parent / f"Library/bin/{name}.dll")

    assert errors_and_warnings(verdict) == [], verdict.text


def test_sqlite_leaves_its_locks_unless_it_is_shut_down(plugprof, python):
    """Its Windows build has 12 static mutexes, which sqlite3_shutdown deletes."""
    command = "-n3", "--call=sqlite3_initialize", python.parent / "Library/bin/sqlite3.dll"

    assert cycle(plugprof, *command, "--call=sqlite3_shutdown").findings == []
    verdict = cycle(plugprof, *command, status=ERRORS)
    assert sum(each["count"] for each in verdict.of_kind("lock")) == 3 * 12
