"""`--calls @audio` on Debian's LSP, Calf, x42 and DPF plugins, in each format that they come in.

Every run must time the process function of each, and give the same audio as without plugprof."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support.programs import need, need_namespaces

HERE = Path(__file__).resolve().parent / "audio"
LIB = Path("/usr/lib")
BLOCKS = 8  # of which the audio is compared
LSP = ["compressor_stereo", "para_equalizer_x16_stereo", "limiter_stereo"]
CALF = ["Reverb", "Compressor", "Equalizer5Band", "VintageDelay", "Filter", "StereoTools"]
X42 = {"fil4": "fil4#stereo", "darc": "darc#stereo", "dpl": "dpl#stereo", "balance": "balance",
       "meters": "meters#K20stereo", "phaserotate": "phaserotate#stereo",
       "stereoroute": "stereoroute"}
DPF = {"MVerb": "MVerb", "3BandEQ": "3 Band EQ", "PingPongPan": "Ping Pong Pan",
       "MaGigaverb": "MaGigaverb"}


def installed(pattern):
    return next(LIB.glob(pattern), None) or pytest.skip(f"{LIB / pattern} is not installed")


def timed_rows(plugprof, path):
    """No call is unfinished but the one in progress, and nothing that matters went unseen."""
    report = json.loads(plugprof.open(path).report("--json"))
    assert [spot["message"] for spot in report["blind_spots"]
            if spot["kind"] in ("unpatched_functions", "untimed_calls")] == []
    assert all(row["unfinished"] <= 1 for row in report["calls"])
    return report["calls"]


def recorder(plugprof, run):
    return plugprof.program, "record", "--calls", "@audio", "-o", f"{run}.plugprof", "--"


def hashes(result):
    return sorted(re.findall(r"^hash .*", result.stdout, re.M))


def link_lv2_bundles(folder):
    """Reading about all of LSP's plugins would take most of each run."""
    folder.mkdir()
    for name in ("calf", "core", *X42, *DPF):
        (folder / f"{name}.lv2").symlink_to(installed(f"lv2/{name}.lv2"))
    lsp = shutil.copytree(installed("lv2/lsp-plugins.lv2"), folder / "lsp-plugins.lv2",
                          copy_function=lambda source, link: Path(link).symlink_to(source))
    head, *stanzas = (lsp / "manifest.ttl").read_text().split("\n\n")
    (lsp / "manifest.ttl").unlink()
    (lsp / "manifest.ttl").write_text("\n\n".join(
        [head, *(text for text in stanzas if text.strip().partition("\n")[0][5:] in LSP)]))


def ardour_plugins():
    """The format, the name for Ardour and the library of each."""
    for name in LSP:
        yield "LV2", f"http://lsp-plug.in/plugins/lv2/{name}", "lsp-plugins-lv2-"
    for name in CALF:
        yield "LV2", f"http://calf.sourceforge.net/plugins/{name}", "calf.so"
    for name, end in X42.items():
        yield "LV2", f"http://gareus.org/oss/lv2/{end}", f"{name}.so"
    for name, title in DPF.items():
        yield "LV2", f"http://distrho.sf.net/plugins/{name}", f"{name}_dsp.so"
        yield "LADSPA", title, f"{name}-ladspa.so"
        yield "LXVST", title, f"{name}-vst.so"
    for title in ("Compressor Stereo", "Parametric Equalizer x16 Stereo", "Limiter Stereo"):
        yield "LADSPA", title, "lsp-plugins-ladspa-"
        yield "LXVST", title, "lsp-plugins-vst2-"


def test_lv2_ladspa_and_vst_in_ardour(plugprof, shell, request):
    ardour, plugins = need("ardour7-lua"), list(ardour_plugins())
    link_lv2_bundles(shell.folder / "lv2")
    shell.environment["LV2_PATH"] = str(shell.folder / "lv2")
    shutil.copytree(HERE, shell.folder / ".config/ardour7/scripts",
                    ignore=lambda _, names: set(names) - {"source.lua", "sink.lua"})
    shell.run(LIB / "ardour7/ardour-vst-scanner",
              *(installed(f"vst/{name}-vst.so") for name in DPF),
              *(installed(f"vst/lsp-plugins/{name.replace('_', '-')}.so") for name in LSP),
              env={"LD_LIBRARY_PATH": LIB / "ardour7"})
    (shell.folder / "plugins.txt").write_text("".join(f"{kind} {name}\n"
                                                      for kind, name, _ in plugins))
    shell.run(ardour, HERE / "create.lua", timeout=300)
    native = hashes(shell.run(ardour, HERE / "play.lua", timeout=300))
    assert len(native) == len(plugins)

    for run in range(request.config.getoption("--repeats")):
        result = shell.run(*recorder(plugprof, run), ardour, HERE / "play.lua", timeout=300)

        rows = timed_rows(plugprof, f"{run}.plugprof")
        assert hashes(result) == native
        for library, count in Counter(library for *_, library in plugins).items():
            own = [row for row in rows if row["module"].startswith(library)]
            assert sum(row["count"] for row in own) >= count * BLOCKS, library
            assert len(own) == (count if library == "calf.so" else 1), library


# Csound crashes at its exit if it has loaded more than one.
@pytest.mark.parametrize("name", ["3BandEQ", "PingPongPan", "SoulForce"])
def test_dssi_in_csound(plugprof, shell, request, name):
    library = installed(f"dssi/{name}-dssi.so")
    (shell.folder / "play.orc").write_text("\n".join([
        "sr = 48000", "ksmps = 64", "nchnls = 2", "0dbfs = 1",
        f'giplugin dssiinit "{library}", 0, 0',
        "instr 1", "anoise rand 0.5", "dssiactivate giplugin, 1",
        "aleft, aright dssiaudio giplugin, anoise, anoise", "outs aleft, aright", "endin", ""]))
    (shell.folder / "play.sco").write_text("i1 0 1\n")
    command = need("csound"), "-f", "-h", "-o", "audio.raw", "play.orc", "play.sco"
    audio = shell.folder / "audio.raw"
    shell.run(*command)
    native = audio.read_bytes()
    assert len(set(native)) > 200

    for run in range(request.config.getoption("--repeats")):
        audio.unlink()
        shell.run(*recorder(plugprof, run), *command)

        assert audio.read_bytes() == native
        [row] = timed_rows(plugprof, f"{run}.plugprof")
        assert (row["module"], row["count"]) == (library.name, 48000 // 64)


@pytest.mark.parametrize("ports, command", [
    ("x42", ["x42-fil4", "--nogui", "--jack-name", "x42"]),
    ("comp_delay", ["lsp-plugins-comp-delay-stereo", "--headless"]),
    ("calf", ["calfjackhost", "--client", "calf", "--no-tray", "eq5"])], ids=["x42", "lsp", "calf"])
def test_jack_client(plugprof, shell, compile, request, ports, command):
    for program in (command[0], "jackd", "Xvfb"):
        need(program)
    compile(HERE / "jack_tester.c", "-ljack")
    isolated = *need_namespaces(shell), "--net", HERE / "with_jack.sh", ports
    client = "sh", "-c", 'echo $$ >client.pid; exec "$@"', "-", *command
    native = hashes(shell.run(*isolated, *client))
    assert native != ["hash 0"]

    for run in range(request.config.getoption("--repeats")):
        result = shell.run(*isolated, *recorder(plugprof, run), *client)

        [row] = timed_rows(plugprof, f"{run}.plugprof")
        assert hashes(result) == native
        assert row["function"].startswith("JACK process callback") and row["count"] >= BLOCKS
