"""What loads and unloads take. The libraries burn known times, and the host times its dlopen."""

import json
import re
import sys

import pytest

from support.programs import need_library
from support.synthetic import Synthetic, player

MS = 1_000_000
NODES = 40_000


def slow(compile, name, start, stop, *flags, bits=64):
    return compile("loading/slow.c", f"-DSTART_MS={start}", f"-DSTOP_MS={stop}",
                   f"-Wl,-soname,{name}", *flags, shared=True, bits=bits, name=name)


def needing(library):
    return ["-Wl,--no-as-needed", library, "-Wl,-rpath,$ORIGIN"]


def load_times(recording, *options):
    return json.loads(recording.report("--json", *options))["load_times"]


def by_name(rows):
    return {row["name"]: row for row in rows}


def near(ms):
    return pytest.approx(ms * MS, abs=12 * MS, rel=0.2)


def test_constructors_and_destructors_are_split_by_library(plugprof, compile, bits):
    plugin = slow(compile, "plugin.so", 30, 60,
                  *needing(slow(compile, "libengine.so", 90, 0, bits=bits)), bits=bits)

    recording = plugprof.record(compile("loading/timing_host.c", bits=bits), plugin)

    [row] = load_times(recording)["plugins"]
    libraries = by_name(row["libraries"])
    assert (row["name"], row["loads"], row["unloads"]) == ("plugin.so", 1, 1)
    assert (row["constructors"], row["destructors"]) == (near(120), near(60))
    assert libraries["libengine.so"]["constructors"] == near(90)
    assert libraries["plugin.so"]["constructors"] == near(30)
    assert re.search(r"in loads and unloads.*\n.*CONSTRUCTORS +DESTRUCTORS.*\n +plugin.so .*\n"
                     r" +(libengine|plugin).so ", recording.report())


@pytest.mark.parametrize("word_size", [64, 32])
def test_relocation_is_charged_to_its_library_and_plugin(plugprof, compile, tmp_path, sampler,
                                                         word_size):
    """Two long names take turns, so that the loader hashes one for each word."""
    names = [letter * 1000 for letter in "ab"]
    nodes = tmp_path / "nodes.S"
    nodes.write_text(".data\n" + "".join(f".globl {name}\n{name}:\n" for name in names)
                     + f".rept {NODES // 2}\n.dc.a {names[0]}, {names[1]}\n.endr\n"
                     + '.section .note.GNU-stack,""\n')
    engine = compile(nodes, "-Wl,-z,nocombreloc,-soname,libengine.so", shared=True, bits=word_size,
                     name="libengine.so")
    plugin = slow(compile, "plugin.so", 0, 0, *needing(engine), bits=word_size)

    recording = plugprof.record(compile("loading/timing_host.c", bits=word_size), plugin,
                                options=["--sampler", sampler])

    dlopen = int(recording.stdout)
    report = json.loads(recording.report("--json"))
    [row] = report["load_times"]["plugins"]
    assert by_name(row["libraries"])["libengine.so"]["relocation"] == near(dlopen / MS)
    assert report["plugins"][0]["cpu"] == near(dlopen / MS + 40)
    assert ";[dependencies of plugin.so];[relocating libengine.so];" in plugprof.run(
        "export", "-f", "folded", recording.path).stdout


def test_load_within_a_constructor_is_the_inner_plugins(plugprof, compile):
    slow(compile, "inner.so", 0, 0, *needing(slow(compile, "libengine.so", 80, 0)))
    outer = slow(compile, "outer.so", 30, 0, '-DOPENS="./inner.so"')

    recording = plugprof.record(compile("loading/timing_host.c"), outer)

    rows = by_name(load_times(recording)["plugins"])
    assert (rows["inner.so"]["total"], rows["outer.so"]["total"]) == (near(80), near(30))
    assert by_name(json.loads(recording.report("--json"))["plugins"])["inner.so"]["cpu"] == near(80)
    assert list(by_name(load_times(recording, "--plugin", "inner.so")["plugins"])) == ["inner.so"]


def test_wall_time_has_a_constructors_sleep(plugprof, compile):
    plugin = slow(compile, "plugin.so", 0, 0, "-DSLEEP_MS=400")

    times = load_times(plugprof.record(compile("loading/timing_host.c"), plugin,
                                       options=["--wall"]))

    assert times["metric"] == "wall" and times["plugins"][0]["constructors"] > 300 * MS


def test_stacks_without_markers_give_constructors_alone(plugprof, tmp_path):
    made = Synthetic()
    made.module("/old.so")
    made.cpu("host:main;host:dlopen;host:_dl_relocate_object", 30)
    made.cpu("host:main;host:dlopen;host:call_init;old.so:start", 20)
    made.cpu("host:main;old.so:run", 10)

    [row] = load_times(plugprof.open(made.save(tmp_path / "old.plugprof")))["plugins"]

    assert (row["total"], row["constructors"]) == (20 * MS, 20 * MS)


def test_recording_without_load_time_says_so(plugprof, tmp_path):
    recording = plugprof.open(player().save(tmp_path / "player.plugprof"))

    assert "loads and unloads" not in recording.report()
    assert "None: no sample fell in a plugin's dlopen" in recording.report("--loads")


def test_python_spends_its_load_of_a_library_in_every_step(plugprof):
    library = need_library("libelf.so.1")
    script = f"import _ctypes\nfor _ in range(300): _ctypes.dlclose(_ctypes.dlopen('{library}'))"

    recording = plugprof.record(sys.executable, "-c", script, options=["-F", "5000"])

    [row] = [row for row in load_times(recording)["plugins"] if row["name"].startswith("libelf")]
    assert row["loads"] == 300 and row["mapping"] > 0 and row["relocation"] > 0
