"""`plugprof top`, driven and read in tmux."""

import os
import re
import shlex
from pathlib import Path

import pytest
from support.programs import need
from support.running import wait_until


class Pane:
    """One terminal, on a tmux server of its own."""

    def __init__(self, shell):
        self.shell = shell

    def tmux(self, *words, **options):
        return self.shell.run(need("tmux"), "-u", "-f", "/dev/null", "-S", "tmux", *words,
                              **options).stdout

    def run(self, *command):
        script = shlex.join(map(str, command)) + '; echo "status $?"; read line'
        self.tmux("new-session", "-d", "-x", 100, "-y", 24, "sh", "-c", script)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def expect(self, pattern):
        return wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p", "-S", "-99")),
                          f"{pattern} on the screen")


@pytest.fixture
def pane(shell):
    pane = Pane(shell)
    yield pane
    pane.tmux("kill-server", status=None)


@pytest.fixture
def host(compile):
    return compile("top/steady_host.c", "-ldl"), compile("top/steady_plugin.c", shared=True)


def test_sorts_drills_down_and_gives_the_terminal_back(plugprof, pane, host, tmp_path):
    pane.run(plugprof.program, "top", "--", *host)
    assert float(pane.expect(r"PLUGIN\n +([\d.]+)% .* 50,000 B +steady_plugin.so")[1]) <= 110
    pane.press("l")
    pane.expect(r"▾LIVE +FUNCTION.*\n.* 50,000 B +hold ")
    pane.press("Enter", "a")
    pane.expect(r"All > steady_plugin.so\n.*▾ALLOCS/S.*\n.* [1-9][\d,]* .* churn ")
    pane.press("Down", "Up", "Enter")
    pane.expect(r"> callers of churn\n.*CALLER.*\n.* plugin_step ")
    pane.press("Escape")
    pane.expect(r"All > steady_plugin.so\n")
    assert "host started" not in pane.tmux("capture-pane", "-p")
    pane.press("q")
    pane.expect(r"host started\n(.*\n)*status 0")
    assert not list(tmp_path.glob("plugprof-top-*"))


def test_attached_host_keeps_running(plugprof, pane, shell, host):
    running = shell.start(*host)
    running.read_line()
    pane.run(plugprof.program, "top", "-p", running.pid)
    pane.expect(r"[1-9][\d.]*% .* spin +steady_plugin.so")
    pane.press("q")
    pane.expect("status 0")
    assert running.poll() is None


def test_recording_that_has_been_read_takes_no_room(plugprof, pane, shell, host, tmp_path):
    (tmp_path / "probe").write_bytes(b"x")
    if shell.run("fallocate", "--punch-hole", "--length=1", "probe", status=None).returncode:
        pytest.skip("this file system cannot punch holes")
    pane.run("sh", "-c", 'echo $$ >pid; exec "$@"', "sh", plugprof.program, "top", "--", *host)
    pane.expect(r"50,000 B +steady_plugin.so")

    def first_block_is_a_hole(link):
        with open(link, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return size > 0 and os.lseek(file.fileno(), 0, os.SEEK_HOLE) == 0

    descriptors = Path("/proc", (tmp_path / "pid").read_text().strip(), "fd")
    files = [link for link in descriptors.iterdir() if "plugprof-top-" in str(link.readlink())]
    wait_until(lambda: any(map(first_block_is_a_hole, files)), "the recording's start to go")
    pane.expect(r"[1-9][\d.]*% .* 50,000 B +steady_plugin.so")
    pane.press("q")
    pane.expect("status 0")


def test_host_that_ends_leaves_its_status(plugprof, pane):
    pane.run(plugprof.program, "top", "sh", "-c", "exit 7")
    pane.expect("exited with status 7")
    pane.press("q")
    pane.expect(r"(?m)^status 7")


def test_recorders_refusal_is_shown(plugprof, pane):
    pane.run(plugprof.program, "top", "./absent")
    pane.expect(r"plugprof: .*absent(.*\n)+status 2")


def test_without_a_terminal_nothing_is_started(plugprof, tmp_path):
    assert "needs a terminal" in plugprof.run("top", "touch", "started", status=2).stderr
    assert not (tmp_path / "started").exists()
