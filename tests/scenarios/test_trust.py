"""A recorder may be root while the host, and other users of the machine, are not."""

import os
import re
import shutil
import socket
import stat
from pathlib import Path

import pytest

from support.running import Plugprof

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="takes two users, and so root")


@pytest.fixture
def installed(prefix, shell):
    """A plugprof whose agent every user can read."""
    return Plugprof(prefix / "bin/plugprof", shell)


def socket_name_of(host):
    environment = Path(f"/proc/{host}/environ").read_text()
    return re.search(r"PLUGPROF_RECORDER=([^\0]+)", environment)[1]


def test_idle_clients_do_not_hold_up_the_host(plugprof, compile):
    recorder = plugprof.start("record", "-o", "run.plugprof", "--", "sh", "-c",
                              'echo $$; read line; "$0" "$1" run close', compile("loading/host.c"),
                              compile("loading/plugin.c", shared=True))
    name = socket_name_of(int(recorder.read_line()))
    clients = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(300)]
    for client in clients:
        client.connect("\0" + name)

    recorder.finish(input="\n")

    for client in clients:
        client.close()
    heap = plugprof.open("run.plugprof").folded("alloc_objects")
    assert heap.chain("plugin_main", "plugin_allocate").total == 100


def test_fifo_in_place_of_a_library_does_not_stall_the_recorder(plugprof, shell, compile):
    plugin = compile("loading/plugin.c", shared=True)
    host = shell.start(compile("loading/host.c"), plugin, "wait")
    assert host.read_line() == "ready\n"
    plugin.unlink()
    os.mkfifo(plugin)
    os.mkfifo(f"{plugin} (deleted)")

    plugprof.run("record", "-p", host.pid, "-d", 0.2, "-o", "run.plugprof")

    host.finish(input="\n")
    assert plugprof.open("run.plugprof").is_complete()


def test_link_at_the_default_name_is_not_followed(plugprof, tmp_path):
    victim = tmp_path / "victim"
    victim.write_text("precious")

    # The host's pid, which is in the name, comes soon after the shell's.
    plugprof.shell.run("sh", "-c", """
        mkdir links; for pid in $(seq $$ $(($$ + 2000))); do echo true.$pid.plugprof; done |
            "$1" -c 'import os, sys; [os.symlink("victim", name.strip()) for name in sys.stdin]'
        exec "$0" record -- true""", plugprof.program, shutil.which("python3"), status=None)

    assert victim.read_text() == "precious"


def test_preload_names_no_folder_that_another_user_could_make(prefix, shell, tmp_path):
    moved = shutil.copytree(prefix, tmp_path / "with space", symlinks=True)
    plugprof = Plugprof(moved / "bin/plugprof", shell)

    recording = plugprof.record("sh", "-c", "echo $LD_PRELOAD")

    link = Path(recording.stdout.partition("/$PLATFORM")[0])
    folder = link.parent.lstat()
    assert link.resolve().is_relative_to(moved), "it outlives the recorder, as a daemon may"
    assert folder.st_uid == os.geteuid() and not folder.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    link.unlink()


@needs_root
@pytest.mark.parametrize("how", ["setuid", "setreuid", "setresuid", "exec"])
def test_worker_of_another_user_cannot_write_its_parents_rings(installed, compile, bits, how):
    recording = installed.record(compile("processes/two_users.c", bits=bits), how)

    worker, parent = (set(re.findall(rf"{who} (\d+)", recording.stdout))
                      for who in ("worker", "parent"))
    assert len(worker) == len(parent) == 1 and worker != parent
    assert recording.folded("alloc_objects").leaf("in_parent").total == 2000


@needs_root
def test_change_of_user_loses_no_event(installed, compile, bits):
    recording = installed.record(compile("processes/two_users.c", bits=bits), "setuid",
                                 options=["--no-cpu"], env={"SCRIBBLE": 0, "BEFORE": 5000})

    heap = recording.folded("alloc_objects")
    assert [heap.leaf(name).total for name in ("before_change", "after_change", "in_thread")] == [
        5000, 100_000, 20]
    assert recording.folded("inuse_objects").leaf("after_change").total == 0
    assert recording.blind_spots() == set()
