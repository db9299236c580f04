"""The moments in which the agent blocks signals do not show in the host's other threads."""

from support.verdicts import check


def test_ignored_signal_wakes_no_thread_during_loads_and_scans(plugprof, shell, compile, bits):
    command = [compile("sampling/ignored_signals.c", bits=bits),
               compile("sanitized/plugin.c", shared=True, bits=bits), 200]

    assert shell.run(*command).stdout == "done\n"
    assert plugprof.record(*command).stdout == "done\n"
    assert check(plugprof, *command).json["host_status"] == 0
