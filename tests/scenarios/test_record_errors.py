"""What cannot be done gets its cause and its remedy, and costs no existing recording."""

import os
import re
import shutil

import pytest

PRECIOUS = b"an earlier recording"


@pytest.fixture
def existing(tmp_path):
    """An output file that must still be there afterwards, and be the only recording."""
    path = tmp_path / "old.plugprof"
    path.write_bytes(PRECIOUS)
    yield path
    assert path.read_bytes() == PRECIOUS
    assert list(tmp_path.glob("*.plugprof*")) == [path]


def test_missing_command(plugprof, existing):
    result = plugprof.run("record", "-o", existing, "--", "no-such-host", status=127)

    assert "no-such-host: command not found" in result.stderr and "path" in result.stderr


def test_command_that_cannot_run(plugprof, existing, tmp_path):
    (tmp_path / "notes.txt").write_text("no program")

    result = plugprof.run("record", "-o", existing, "--", "./notes.txt", status=126)

    assert "notes.txt" in result.stderr and "Permission denied" in result.stderr


@pytest.mark.parametrize("arguments", [
    [], ["--no-such-option", "true"], ["-F", "0", "true"], ["-F", "fast", "true"],
    ["--no-cpu", "--no-heap", "true"], ["--sampler", "magic", "true"], ["-p", "1", "true"],
    ["--heap-sample", "-1", "true"]], ids=" ".join)
def test_wrong_usage(plugprof, existing, arguments):
    result = plugprof.run("record", "-o", existing, *arguments, status=125)

    assert result.stderr.startswith("plugprof: ") and not result.stdout


@pytest.mark.parametrize("output, cause", [("missing/run.plugprof", "No such file"),
                                           ("locked/run.plugprof", "Permission denied"),
                                           ("locked", "directory")])
def test_unwritable_output_is_refused_before_the_host_runs(unprivileged, tmp_path, output, cause):
    (tmp_path / "locked").mkdir(mode=0o555)

    result = unprivileged.run("record", "-o", output, "--", "echo", "ran", status=125)

    assert not result.stdout
    assert output in result.stderr and cause in result.stderr and "-o" in result.stderr


def test_default_output_is_named_after_the_host(plugprof, tmp_path):
    pid = plugprof.run("record", "/bin/sh", "-c", "echo $$").stdout.strip()

    assert [path.name for path in tmp_path.iterdir()] == [f"sh.{pid}.plugprof"]


def test_static_host_gets_cpu_only_and_says_so(plugprof, compile):
    recording = plugprof.record(compile("processes/ending.c", "-static"), status=7)

    assert recording.folded().chain("main", "burn").total > 50
    assert "static" in recording.stderr and "static" in recording.report()


@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$0"; exit']], ids=["direct", "by_script"])
def test_host_with_another_libc_gets_cpu_only_and_says_so(plugprof, compile, launcher):
    host = compile("processes/ending.c", compiler="musl-gcc")

    recording = plugprof.record(*launcher, host, status=7)

    assert recording.stderr.startswith("plugprof: "), "its loader complained"
    assert recording.folded().chain("main", "burn").total > 50
    assert "does not use glibc" in recording.stderr


def test_setuid_host_runs_and_the_gap_is_said(unprivileged, tmp_path):
    if os.geteuid() != 0 or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("making a setuid program needs root, and a file system that honours it")
    host = shutil.copy("/usr/bin/id", tmp_path / "host")
    os.chown(host, 1, 1)
    host.chmod(0o4755)

    recording = unprivileged.record(host, "-u")

    assert recording.stdout == unprivileged.shell.run(host, "-u").stdout
    assert re.search("set-?uid", recording.stderr) and re.search("set-?uid", recording.report())


@pytest.mark.parametrize("command", [["report"], ["export", "-f", "folded", "-o", "old.plugprof"]],
                         ids=["report", "export"])
@pytest.mark.parametrize("file, cause", [("/bin/sh", "not a plugprof recording"),
                                         ("/dev/null", "not a plugprof recording"),
                                         (".", "directory"), ("absent", "No such file")])
def test_file_that_is_no_recording(plugprof, existing, command, file, cause):
    result = plugprof.run(*command, file, status=2)

    assert cause in result.stderr and "plugprof record" in result.stderr
