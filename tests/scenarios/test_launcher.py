"""To a shell, a pipe or a supervisor, `plugprof record -- HOST` behaves as HOST does."""

import fcntl
import os
import re
import select
import shlex
import signal
import termios
from pathlib import Path

import pytest

from support.running import TIMEOUT, wait_until


class Terminal:
    """An interactive bash on a terminal of its own."""

    def __init__(self, shell):
        self.keyboard, line = os.openpty()
        self.unread = ""
        self.bash = shell.start("bash", "--norc", "--noediting", "-i", env={"PS1": "prompt> "},
                                stdin=line, stdout=line, stderr=line,
                                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(line)
        self.expect("prompt> ")

    def type(self, text):
        os.write(self.keyboard, text.encode())

    def expect(self, pattern):
        """Reads until `pattern` has been shown, and returns the text up to its end."""
        while not (match := re.search(pattern, self.unread)):
            assert select.select([self.keyboard], [], [], TIMEOUT)[0], self.unread
            self.unread += os.read(self.keyboard, 4096).decode()
        seen, self.unread = self.unread[:match.end()], self.unread[match.end():]
        return seen

    def status(self):
        self.expect("prompt> ")
        self.type("echo status=$?\n")
        return int(self.expect(r"status=\d+\s").rpartition("=")[2])


@pytest.fixture
def job(plugprof, compile, sampler):
    """`job(*steps)` is the command that records programs/launcher/job.c."""
    host = compile("launcher/job.c")
    return lambda *steps: [str(word) for word in (
        plugprof.program, "record", "-q", "-o", "run.plugprof", "--sampler", sampler, "--", host,
        *steps)]


@pytest.fixture
def terminal(shell):
    terminal = Terminal(shell)
    yield terminal
    os.close(terminal.keyboard)


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "Tt"


@pytest.mark.parametrize("steps", ["suspend", "suspend_group", "stop", "new_group suspend",
                                   "take_terminal suspend"])
def test_host_that_stops_itself_gives_the_shell_back(terminal, job, steps):
    terminal.type(shlex.join(job(*steps.split(), "read")) + "\n")
    terminal.expect("(?s)Stopped.*prompt> ")

    terminal.type("fg\nhello\n")

    terminal.expect(r"read hello\s+done")
    assert terminal.status() == 7


def test_host_in_a_group_of_its_own_reads_the_terminal(terminal, job):
    terminal.type(shlex.join(job("new_group", "read")) + "\nhello\n")

    assert "Stopped" not in terminal.expect(r"read hello\s+done")
    assert terminal.status() == 7


@pytest.mark.parametrize("steps", [[], ["new_group"]], ids=["same_group", "own_group"])
@pytest.mark.parametrize("key, number", [("\x03", signal.SIGINT), ("\x1a", signal.SIGTSTP)],
                         ids=["ctrl_c", "ctrl_z"])
def test_key_that_the_host_handles_does_not_stop_the_job(terminal, job, steps, key, number):
    terminal.type(shlex.join(job(*steps, number.value)) + "\n")
    terminal.expect("waiting")

    terminal.type(key)

    assert "Stopped" not in terminal.expect("done")
    assert terminal.status() == 7


@pytest.mark.parametrize("continued", ["host", "recorder", "group"])
def test_parent_sees_the_stop_and_anyone_can_end_it(plugprof, shell, job, continued):
    process = shell.start(*job("stop"))
    host = int(process.read_line().split()[1])

    assert os.waitpid(process.pid, os.WUNTRACED)[1] == signal.SIGSTOP << 8 | 0x7f
    os.kill({"host": host, "recorder": process.pid, "group": -process.pid}[continued],
            signal.SIGCONT)

    assert process.finish(status=7).stdout == "done\n"
    assert plugprof.open("run.plugprof").is_complete()


def test_workers_of_a_stopped_host_are_still_recorded(plugprof, shell, job):
    process = shell.start(*job("stop_beside_worker"))
    host = int(process.read_line().split()[1])
    wait_until(lambda: is_stopped(host))

    process.finish(status=7, input="go\n")

    allocations = plugprof.open("run.plugprof").folded("alloc_objects")
    assert allocations.leaf("stop_beside_worker").total == 1000000


def test_recorder_survives_every_signal_to_the_group(plugprof, shell, job):
    result = shell.run(*job("signal_group"), status=7)

    assert result.stdout.splitlines()[1:] == ["done"]
    assert plugprof.open("run.plugprof").is_complete()


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGALRM, signal.SIGRTMAX])
def test_signal_to_the_recorder_is_passed_on(shell, job, number):
    process = shell.start(*job(number.value))
    process.read_line()
    assert process.read_line() == "waiting\n"

    process.send_signal(number)

    assert process.finish(status=7).stdout == "done\n"


@pytest.mark.parametrize("command", ["record", "check"])
def test_pipes_end_when_the_host_closes_them(plugprof, command):
    ready, writer = os.pipe()
    process = plugprof.start(command, "-o", "run.plugprof", "--", "bash", "-c",
                             f"exec >&- {writer}>&-; read line", pass_fds=[writer])
    os.close(writer)

    assert process.read_line() == ""
    assert select.select([ready], [], [], TIMEOUT)[0] and os.read(ready, 1) == b""
    assert process.poll() is None
    process.finish(status=0 if command == "record" else 24, input="\n")
    os.close(ready)


@pytest.mark.parametrize("option", [["--json", "-"], ["--json=/dev/stdout"]])
def test_standard_output_is_kept_for_an_option_that_names_it(plugprof, option):
    assert '"host_status": 0' in plugprof.run("check", *option, "--", "true", status=24).stdout
