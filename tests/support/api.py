"""Plugins that use plugprof.h, and the recorders that they start."""

from pathlib import Path

from .programs import need_32bit
from .tree import ROOT

NOT_PIC = {64: ["-fno-pic", "-mcmodel=large", "-Wl,-z,notext"], 32: ["-fno-pic", "-Wl,-z,notext"]}


def agent(plugprof, bits=64):
    if bits == 32:
        need_32bit()
    return Path(plugprof.path("agent32" if bits == 32 else "agent"))


def build_plugin(compile, plugprof, source, *flags, linked=False, bits=64, pic=True):
    """Returns the plugin, alone in a folder, and what the host's environment needs for it."""
    folder = agent(plugprof, bits).parent
    link = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-Wl,--no-as-needed", "-lplugprof"]
    plugin = compile(source, f"-I{ROOT / 'include'}", *flags, *(link if linked else []),
                     *([] if pic else NOT_PIC[bits]), shared=True, bits=bits,
                     name="plugins/plugin.so")
    return plugin, {} if linked else {"LD_PRELOAD": agent(plugprof, bits)}


def recorders_in(folder):
    """The pids of the live recorders that agents have started in `folder`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == folder and \
                    b"\0serve\0" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
        except OSError:
            continue
    return found


def next_phase(host):
    host.stdin.write("\n")
    host.stdin.flush()
    assert host.read_line() == "ready\n"


def wait_for_host(process):
    """Returns the pid that phases.c prints."""
    pid = int(process.read_line())
    assert process.read_line() == "ready\n"
    return pid
