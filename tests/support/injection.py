"""Runs `record --inject` around a piece of a host's work."""

import contextlib
import os
import select
import signal

from .running import TIMEOUT


def inject(plugprof, pid, *options, output="injected.plugprof"):
    """Returns the recorder once it has said that the agent is in."""
    recorder = plugprof.start("record", "-p", pid, "--inject", "-o", output, *options)
    recorder.said = ""
    while "injected the agent" not in recorder.said:
        assert select.select([recorder.stderr], [], [], TIMEOUT)[0], recorder.said
        more = os.read(recorder.stderr.fileno(), 4096).decode()
        assert more, recorder.said
        recorder.said += more
    return recorder


@contextlib.contextmanager
def injected(plugprof, pid, *options, output="injected.plugprof"):
    """Gives the Recording, which can be read after the block."""
    recorder = inject(plugprof, pid, *options, output=output)
    recording = plugprof.open(output)
    yield recording
    recorder.send_signal(signal.SIGINT)
    recording.stderr = recorder.said + recorder.finish().stderr
