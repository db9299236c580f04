"""Whatever becomes of the recorder, the host runs on and the file says what it lacks."""

import fcntl
import os
import re
import signal
import termios

import pytest

from support.programs import need_namespaces
from support.running import wait_until

INCOMPLETE = "(?i)incomplete"


def allocations(recording, function):
    return recording.folded("alloc_objects").leaf(function).total


def everything_said(recording):
    result = recording.plugprof.run("report", recording.path)
    return result.stdout + result.stderr


@pytest.fixture(params=[0, 10], ids=["quiet", "with_timer"])
def halfway(request, plugprof, compile):
    """A recorder whose host waits between its two phases, with the first one on disk."""
    process = plugprof.start("record", "-o", "run.plugprof", compile("recorder/two_phases.c"),
                             env={"TICK_MS": request.param})
    assert process.read_line() == "ready\n"
    recording = plugprof.open("run.plugprof")
    wait_until(lambda: recording.path.exists() and plugprof.run(
        "export", "-f", "folded", "-m", "alloc_objects", "-o", "-", recording.path,
        status=None).stdout.count("allocate_before 100"), "the first phase to be written")
    return process, recording


def test_host_outlives_a_killed_recorder(halfway):
    process, recording = halfway

    process.kill()

    assert process.finish(-signal.SIGKILL, input="\n").stdout == "done\n"
    assert allocations(recording, "allocate_before") == 100
    assert re.search(INCOMPLETE, everything_said(recording))


def test_host_does_not_wait_for_a_stopped_recorder(halfway):
    process, recording = halfway

    process.send_signal(signal.SIGSTOP)
    print(file=process.stdin, flush=True)
    assert process.read_line() == "done\n"
    process.send_signal(signal.SIGCONT)

    assert re.search(INCOMPLETE, process.finish().stderr)
    assert allocations(recording, "allocate_before") == 100
    assert re.search(INCOMPLETE, everything_said(recording))


def test_host_outlives_a_full_disk(plugprof, shell, compile, tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "host.sh").write_text(f"""
        until [ "$(stat -c %s disk/run.plugprof)" -gt 100 ]; do sleep 0.1; done
        cat /dev/zero >disk/filler
        {compile("stacks/branching.c")} || exit
        until grep -q 'plugprof: .*No space' said; do sleep 0.1; done
        echo done; exit 5""")
    script = f"""mount -t tmpfs -o size=1m tmpfs disk
        '{plugprof.program}' record -o disk/run.plugprof sh host.sh 2>said
        status=$?; cp disk/run.plugprof .; exit $status"""

    result = shell.run(*need_namespaces(shell), "sh", "-c", script, status=5)

    assert result.stdout == "done\n"
    assert re.search("plugprof: .*No space left on device", (tmp_path / "said").read_text())
    assert re.search(INCOMPLETE, everything_said(plugprof.open("run.plugprof")))


def assert_host_stopped_in_its_own_way(plugprof, process):
    assert process.finish(status=3).stdout == "1\n"
    recording = plugprof.open("run.plugprof")
    assert allocations(recording, "allocate_while_stopping") == 100
    assert not re.search(INCOMPLETE, everything_said(recording))


def test_ctrl_c_reaches_the_host_once(plugprof, compile):
    keyboard, terminal = os.openpty()
    process = plugprof.start("record", "-o", "run.plugprof", compile("recorder/interrupted.c"),
                             signal.SIGINT.value, stdin=terminal,
                             preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    assert process.read_line() == "ready\n"

    os.write(keyboard, b"\x03")

    assert_host_stopped_in_its_own_way(plugprof, process)
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)],
                         ids=["INT_to_the_group", "TERM_to_the_recorder"])
def test_signal_from_a_script_reaches_the_host_once(plugprof, compile, send, number):
    process = plugprof.start("record", "-o", "run.plugprof", compile("recorder/interrupted.c"),
                             number.value)
    assert process.read_line() == "ready\n"

    send(process.pid, number)

    assert_host_stopped_in_its_own_way(plugprof, process)
