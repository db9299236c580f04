"""The fixtures of every test. A typical scenario:

    def test_batch_is_counted(plugprof, specimen):
        recording = plugprof.record(specimen("strict_host"), "-u", specimen("split"),
                                    options=["--no-cpu"], env={"SPLIT_MS": 1})
        assert recording.folded("alloc_objects").leaf("alpha_alloc_batch").total == 100

Commands run in `tmp_path`, and must exit 0 unless the test passes `status=`.
PLUGPROF_BUILD names the build folder under test ("build"), and PLUGPROF_WINE the folder of another
`wine` than that on PATH.
"""

import functools
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import tree  # noqa: E402
from support.gtest import GTestFile  # noqa: E402
from support.programs import (  # noqa: E402
    Collection, compile_program, need, need_32bit, need_perf, need_ptrace, need_timers)
from support.running import NOBODY, Plugprof, Shell  # noqa: E402
from support.wine import Wine, compile_windows  # noqa: E402


@pytest.fixture(scope="session")
def public(request):
    """A folder that every user can reach, wherever the checkout is. Kept if a test failed."""
    folder = Path(tempfile.mkdtemp(prefix="plugprof-tests-")).resolve()
    folder.chmod(0o755)
    os.umask(0o022)
    yield folder
    if not request.session.testsfailed:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def tmp_path(public, request):
    """The test's own folder. Replaces pytest's, which only its owner can enter."""
    folder = Path(tempfile.mkdtemp(prefix=re.sub(r"\W", "_", request.node.name)[:30], dir=public))
    folder.chmod(0o755)
    return folder


@pytest.fixture
def shell(tmp_path):
    """Runs any command: `shell.run(...)` to its end, `shell.start(...)` in the background."""
    shell = Shell(tmp_path)
    yield shell
    shell.close()


@pytest.fixture
def plugprof(shell):
    """The program in the build folder: `run`, `start`, `record`, `open` and `path`."""
    return Plugprof(tree.PROGRAM, shell)


@pytest.fixture(scope="session")
def prefix(public):
    """An installation of the build. Copy it before changing it."""
    return tree.install(public / "installed")


@pytest.fixture
def unprivileged(prefix, tmp_path):
    """Like `plugprof`, but never root. Its `shell` runs other commands as the same user."""
    user = NOBODY if os.geteuid() == 0 else None
    if user:
        os.chown(tmp_path, user, user)
    shell = Shell(tmp_path, user)
    yield Plugprof(prefix / "bin/plugprof", shell)
    shell.close()


@pytest.fixture(params=["plugprof", "unprivileged"], ids=["own_user", "unprivileged"])
def any_user(request):
    """Runs the test twice: with `plugprof`, and with `unprivileged`."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[64, 32])
def bits(request):
    """Runs the test twice: for 64-bit and for 32-bit hosts."""
    if request.param == 32:
        need_32bit()
    return request.param


@pytest.fixture(params=["perf", "timer", "ptrace"])
def sampler(request):
    """Runs the test with each value of --sampler."""
    {"perf": need_perf, "timer": need_timers, "ptrace": need_ptrace}[request.param]()
    return request.param


@pytest.fixture
def denied(unprivileged, compile, tmp_path):
    """`denied("perf")` is plugprof under a seccomp filter: see programs/sampling/deny.c."""
    def make(what):
        script = tmp_path / f"without-{what}"
        # The leak check of a sanitized build needs ptrace itself.
        script.write_text('#!/bin/sh\nexport LSAN_OPTIONS=detect_leaks=0\n'
                          f'exec "{compile("sampling/deny.c")}" {what} '
                          f'"{unprivileged.program}" "$@"\n')
        script.chmod(0o755)
        return Plugprof(script, unprivileged.shell)
    return make


@pytest.fixture(scope="session")
def specimen(public):
    """`specimen("strict_host")`, `specimen("split32")`: see tests/specimens/README.md."""
    return Collection("specimens", public)


@pytest.fixture(scope="session")
def workload(public):
    """`workload("alloc_storm")`, `workload("orders.sql")`: see tests/workloads/README.md."""
    return Collection("workloads", public)


@pytest.fixture
def compile(tmp_path):
    """`compile("TOPIC/host.c", *flags, shared=False, bits=64, name=None, compiler=None)`."""
    return functools.partial(compile_program, tmp_path)


@pytest.fixture
def mingw(tmp_path):
    """`mingw("windows/host.c", *flags, shared=False, name=None, pdb=False)`."""
    return functools.partial(compile_windows, tmp_path)


@pytest.fixture(scope="session")
def running_wine(public):
    with Wine(public / "wine", os.environ.get("PLUGPROF_WINE")).stopped_afterwards() as wine:
        wine.start()
        yield wine


@pytest.fixture
def wine(running_wine, shell):
    """Lets `shell` and `plugprof` run `wine`. Its server and services are running already."""
    running_wine.serve(shell)
    return running_wine


@pytest.fixture
def cold_wine(shell, tmp_path):
    """Like `wine`, but the test's own command starts the server and the services."""
    with Wine(tmp_path / "wine", os.environ.get("PLUGPROF_WINE")).stopped_afterwards() as wine:
        wine.serve(shell)
        yield wine


@pytest.fixture
def go_pprof(shell):
    """`go_pprof(*options, file)`: what Go's pprof prints."""
    def read(*arguments):
        assert (shell.folder / arguments[-1]).is_file(), "pprof would take the name for a URL"
        return shell.run(need("go"), "tool", "pprof", *arguments, env={
            "CGO_ENABLED": 0, "GOTOOLCHAIN": "local", "GOPROXY": "off",
            "GOCACHE": tree.BUILD / "tests/go-cache"}).stdout
    return read


def pytest_configure():
    """Hosts inherit the mask, and a program that starts the tests may have blocked signals."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def pytest_collection_modifyitems(items):
    """Starts the long tests early, so that the run does not end with one worker busy.

    They are set apart, since each of four workers first gets a sixteenth of the tests in a row."""
    for number, item in enumerate([item for item in items if item.get_closest_marker("long")]):
        items.remove(item)
        items.insert(number * len(items) // 15, item)


def pytest_collect_file(file_path, parent):
    if file_path.match("unit/test_*.c"):
        return GTestFile.from_parent(parent, path=file_path)


def pytest_unconfigure(config):
    """Closes the run with one line of counts."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats and not hasattr(config, "workerinput"):
        passed, failed, errors, skipped = (
            len(reporter.stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped"))
        print(f"{passed} passed, {failed + errors} failed"
              + (f", {skipped} skipped" if skipped else ""))
