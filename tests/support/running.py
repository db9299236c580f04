"""Runs commands in a clean environment, and never leaves one running."""

import contextlib
import itertools
import json
import os
import re
import select
import shlex
import signal
import subprocess
import time

import pytest

from .folded import Folded

NOBODY = 65534
# Seconds. It only ends hangs, so it is generous enough for a loaded machine.
TIMEOUT = int(os.environ.get("PLUGPROF_TEST_SECONDS", 120))
INHERITED = ("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS", "G_SLICE")


def wait_until(condition, what="the condition"):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


class Process(subprocess.Popen):
    """A command in a process group of its own, with text pipes."""

    def read_line(self):
        """The next line of standard output. Reads no further, so `finish` gets the rest."""
        line = b""
        while not line.endswith(b"\n"):
            assert select.select([self.stdout], [], [], TIMEOUT)[0], "no line came"
            if not (byte := os.read(self.stdout.fileno(), 1)):
                break
            line += byte
        return line.decode(errors="replace")

    def finish(self, status=0, input=None, timeout=TIMEOUT):
        """Waits for the end, checks the exit status (None: any), and returns the outputs."""
        try:
            stdout, stderr = self.communicate(input, timeout)
        except subprocess.TimeoutExpired as expired:
            self.kill_group()
            pytest.fail(f"{shlex.join(self.args)} hung for {timeout} s\n{expired.stderr}")
        assert status is None or self.returncode == status, (
            f"{shlex.join(self.args)} exited with {self.returncode}, not {status}\n"
            f"{(stdout or '')[-2000:]}{(stderr or '')[-4000:]}")
        return subprocess.CompletedProcess(self.args, self.returncode, stdout, stderr)

    def kill_group(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()


class Shell:
    """Runs commands in `folder`, as the user id `user` if one is given."""

    def __init__(self, folder, user=None):
        self.folder = folder
        self.identity = {} if user is None else dict(user=user, group=user, extra_groups=[])
        self.started = []
        self.environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.environment.update(HOME=str(folder), TMPDIR=str(folder), LC_ALL="C.UTF-8",
                                DOTNET_CLI_TELEMETRY_OPTOUT="1", DOTNET_NOLOGO="1")

    def start(self, *command, env=None, **popen_options):
        """Starts a command and returns its Process. `env` adds to the environment."""
        added = {name: str(value) for name, value in (env or {}).items()}
        options = dict(cwd=self.folder, env=self.environment | added, start_new_session=True,
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                       encoding="utf-8", errors="replace", **self.identity)
        self.started.append(Process([str(word) for word in command], **options | popen_options))
        return self.started[-1]

    def run(self, *command, status=0, input=None, timeout=TIMEOUT, **options):
        """Runs a command to its end: see `start` and `Process.finish`."""
        return self.start(*command, **options).finish(status, input, timeout)

    def close(self):
        for process in self.started:
            if process.returncode is None:
                process.kill_group()


class Recording:
    """A recording's `path`, with the `stdout`, `stderr` and `returncode` of the run behind it."""

    def __init__(self, plugprof, path, result=None):
        self.plugprof = plugprof
        self.path = path
        if result:
            self.stdout, self.stderr = result.stdout, result.stderr
            self.returncode = result.returncode

    def folded(self, metric="samples", *options):
        return Folded.parse(self.plugprof.run(
            "export", "-f", "folded", "-m", metric, "-o", "-", *options, self.path).stdout)

    def report(self, *options):
        return self.plugprof.run("report", *options, self.path).stdout

    def is_complete(self):
        """Whether the file has its end, and the report calls no figure incomplete."""
        return (json.loads(self.report("--json"))["complete"]
                and "incomplete" not in self.report().lower())

    def blind_spots(self):
        """Their kinds."""
        return {spot["kind"] for spot in json.loads(self.report("--json"))["blind_spots"]}


class Plugprof:
    """The program under test. Keyword options are those of `Shell.run`."""

    _numbers = itertools.count(1)

    def __init__(self, program, shell):
        self.program = program
        self.shell = shell

    def run(self, *arguments, **options):
        return self.shell.run(self.program, *arguments, **options)

    def start(self, *arguments, **options):
        return self.shell.start(self.program, *arguments, **options)

    def record(self, *command, options=(), **run_options):
        """`plugprof record OPTIONS -- COMMAND`, as a Recording."""
        path = self.shell.folder / f"{next(self._numbers)}.plugprof"
        result = self.run("record", "-o", path, *options, "--", *command, **run_options)
        return Recording(self, path, result)

    def open(self, path):
        """A Recording that was made some other way."""
        return Recording(self, self.shell.folder / path)

    def path(self, library):
        """What `plugprof path LIBRARY` prints."""
        return self.run("path", library).stdout.rstrip("\n")

    def commands(self):
        listed = self.run("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
        return [line.split()[0] for line in listed.splitlines()]

    def options(self, command):
        """The names of the command's options, short and long."""
        lines = re.findall(r"^  (?:(-\w), )?(--[\w-]+)", self.run(command, "--help").stdout, re.M)
        return {name for names in lines for name in names if name}
