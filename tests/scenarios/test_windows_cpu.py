"""CPU profiles of Windows programs and DLLs under Wine."""

import json
import re
import shutil
import struct

import pytest

from support.programs import need, need_perf, need_timers
from support.tree import TESTS, run_tool

ROUNDS = 150
# Without this, a DLL has the path of its PDB where it was first built.
PDB_BY_NAME = "-Wl,-Xlink=-pdbaltpath:%_PDB%"
WHOLE = ("RtlUserThreadStart", "main", "plugin_run")


@pytest.fixture(params=["perf", "timer"])
def inner_sampler(request):
    {"perf": need_perf, "timer": need_timers}[request.param]()
    return ["--sampler", request.param]


@pytest.fixture
def llvm():
    if not (shutil.which("llvm-symbolizer") and shutil.which("llvm-undname")):
        pytest.skip("LLVM's tools are not installed; install llvm")


@pytest.fixture
def run_dll(plugprof, wine, mingw):
    def run(dll, rounds=ROUNDS, options=(), **run_options):
        return plugprof.record("wine", mingw("windows/host.c"), dll.name, 1, rounds,
                               options=["--no-heap", *options], **run_options)
    return run


def summary(recording):
    return json.loads(recording.report("--json"))


def messages(recording, kind):
    return " ".join(spot["message"] for spot in summary(recording)["blind_spots"]
                    if spot["kind"] == kind)


def assert_split(recording):
    work = recording.folded().through("plugin_run")
    assert work.total >= 15 and work.through(*WHOLE).total == work.total
    sixty, ten = (work.chain("one_round", name, "spin").total for name in ("sixty", "ten"))
    assert 0.4 < sixty / work.total < 0.8 and ten < sixty / 2


@pytest.mark.parametrize("flags, pdb", [([], False), (["-Wl,--file-alignment,4096"], False),
                                        ([], True)], ids=["dwarf", "mapped_code", "pdb"])
def test_dll_has_whole_stacks_lines_and_inlined_frames(run_dll, mingw, llvm, flags, pdb):
    recording = run_dll(mingw("windows/split.c", *flags, shared=True, pdb=pdb), 300)

    assert_split(recording)
    source = (TESTS / "programs/windows/split.c").read_text().splitlines()
    line = 1 + next(index for index, text in enumerate(source) if "the inlined call" in text)
    # By line, since the table of functions shows another if one sample falls on the return.
    assert re.search(rf"\d m?s +{line} +spin\(", recording.report("--source", "sixty"))


def test_timers_sample_a_dll(run_dll, mingw):
    need_timers()

    assert_split(run_dll(mingw("windows/split.c", shared=True), 600, ["--sampler", "timer"]))


def test_stripped_dll_has_its_exports_demangled_and_no_nearby_name(run_dll, mingw, llvm):
    dll = mingw("windows/split.c", "-DAS_MSVC", PDB_BY_NAME, shared=True, pdb=True)
    dll.with_suffix(".pdb").unlink()

    work = run_dll(dll).folded().through("plugin_run")

    assert work.chain("plugin_run", "Mixer::round(int)", "split.dll+0x*").total > 0.9 * work.total


def test_pdb_can_be_given_afterwards(run_dll, mingw, llvm, tmp_path):
    dll = mingw("windows/split.c", PDB_BY_NAME, shared=True, pdb=True)
    (tmp_path / "symbols").mkdir()
    dll.with_suffix(".pdb").rename(tmp_path / "symbols/split.pdb")

    recording = run_dll(dll)

    assert "sixty" not in recording.folded().frames
    assert recording.folded("samples", "--debug-dir", "symbols").chain("sixty", "spin").total > 0


def replace_by_other_build(pdb, mingw):
    other = mingw("windows/split.c", "-DSIXTY=other", shared=True, pdb=True, name="other/split.dll")
    shutil.copy(other.with_suffix(".pdb"), pdb)


def cut_short(pdb, _):
    pdb.write_bytes(pdb.read_bytes()[:9000])


def spoil_modules(pdb, _):
    """Leaves what identifies the file, and gives its list of modules an absurd size."""
    content = bytearray(pdb.read_bytes())
    struct.pack_into("<I", content, content.index(struct.pack("<iI", -1, 19990903)) + 24, 1 << 30)
    pdb.write_bytes(content)


@pytest.mark.parametrize("spoil, said", [(replace_by_other_build, "split.pdb: it is of another"),
                                         (cut_short, "split.pdb: it is damaged"),
                                         (spoil_modules, "PDB of split.dll gives no names")])
def test_wrong_pdb_is_refused_and_exports_remain(run_dll, mingw, llvm, spoil, said):
    dll = mingw("windows/split.c", PDB_BY_NAME, shared=True, pdb=True)
    spoil(dll.with_suffix(".pdb"), mingw)

    recording = run_dll(dll, 60)

    assert said in messages(recording, "unreadable_file")
    assert recording.folded().chain("plugin_run", "split.dll+0x*").total > 0
    assert not {"sixty", "other"} & recording.folded().frames


def test_missing_symbolizer_is_said(plugprof, wine, mingw):
    dll = mingw("windows/split.c", PDB_BY_NAME, shared=True, pdb=True)
    path = wine.environment["PATH"]

    recording = plugprof.record(shutil.which("env"), f"PATH={path}", "wine",
                                mingw("windows/host.c"), dll.name, 1, 60, options=["--no-heap"],
                                env={"PATH": "/nonexistent"})

    assert "llvm-symbolizer could not be run" in messages(recording, "unreadable_file")
    assert recording.folded().through(*WHOLE).total > 0


def test_loaded_dll_is_the_plugin_and_is_charged_for_its_imports(run_dll, mingw):
    work = mingw("windows/split.c", "-Dplugin_run=work_run", shared=True, name="Work.dll")
    relay = mingw("windows/relay.c", work, shared=True)

    recording = run_dll(relay)

    assert [row["name"] for row in summary(recording)["plugins"]
            if not row["name"].startswith("[")] == ["relay.dll"]
    assert recording.folded("samples", "--plugin", "relay.dll").through("work_run").total > 0


def test_names_stay_right_when_another_dll_takes_its_place(plugprof, wine, mingw, inner_sampler):
    first, second = (mingw("windows/split.c", f"-DSIXTY=in_{name}", "-Wl,--image-base,0x280000000",
                           "-Wl,--disable-dynamicbase", shared=True, name=f"{name}.dll")
                     for name in ("first", "second"))

    recording = plugprof.record("wine", mingw("windows/in_turn.c"), "free", 60, first.name, 4,
                                second.name, 1, options=["--no-heap", *inner_sampler])

    assert len(set(recording.stdout.split())) == 1
    work = recording.folded().through("plugin_run")
    assert work.through("in_first").total > 1.5 * work.through("in_second").total > 0
    assert "in_second" not in recording.folded("samples", "--plugin", first.name).frames
    assert "[jit]" not in recording.report()


def test_unix_side_is_charged_to_the_dll_that_asked(plugprof, wine, mingw, inner_sampler):
    """The two make their calls at the same depth of the stack, and take turns within a sample."""
    busy, idle = (mingw("windows/system_calls.c", shared=True, name=name)
                  for name in ("busy.dll", "idle.dll"))

    recording = plugprof.record("wine", mingw("windows/in_turn.c"), "keep", 4000, busy.name, 9,
                                idle.name, 1, options=["--no-heap", *inner_sampler])

    def unix_side(*options):
        return recording.folded("samples", *options).through("NtAllocateVirtualMemory").without(
            "LdrInitializeThunk").without("LoadLibraryA").without("__wine_main")

    assert unix_side().through(*WHOLE).total > 0.9 * unix_side().total > 0
    assert unix_side("--plugin", busy.name).total > 0.7 * unix_side().total


def test_services_are_left_out_and_not_waited_for(plugprof, cold_wine, mingw, inner_sampler):
    dll = mingw("windows/split.c", shared=True)

    # A persistent server keeps the services running, and they would hold a pipe open.
    recording = plugprof.record(
        "sh", "-c", 'exec >/dev/null 2>&1; wineserver -p; wine "$@"', "sh", mingw("windows/host.c"),
        dll.name, 1, 60, options=inner_sampler)

    assert recording.folded().through(*WHOLE).total > 0
    assert not re.search(r"wineserver64|services\.exe|wineboot|winedevice|explorer",
                         recording.report("-n", "0").replace("wineserver -p", ""))
    assert "no_agent" not in recording.blind_spots()


def test_damaged_unwind_table_is_a_blind_spot(run_dll, mingw):
    dll = mingw("windows/split.c", shared=True)
    offset = int(re.search(r"\.pdata +(\w+ +){3}(\w+)",
                           run_tool("x86_64-w64-mingw32-objdump", "-h", dll))[2], 16)
    content = bytearray(dll.read_bytes())
    content[offset + 12:offset + 120] = b"\xfe\x01" * 54
    dll.write_bytes(content)

    assert "split.dll is damaged" in messages(run_dll(dll, 30), "damaged_module")


def test_32_bit_program_is_a_blind_spot(plugprof, wine, tmp_path):
    """Wine maps the program even where it lacks the DLLs to run it."""
    (tmp_path / "narrow.c").write_text("int start(void) { return 0; }\n")
    run_tool(need("clang"), "--target=i686-w64-windows-gnu", "-nostdlib", "-fuse-ld=lld",
             "-Wl,-e,_start", tmp_path / "narrow.c", "-o", tmp_path / "narrow.exe")

    recording = plugprof.record("wine", "narrow.exe", status=None)

    assert "narrow.exe is a 32-bit" in messages(recording, "windows_32_bit")


def test_wine_that_is_not_understood_is_a_blind_spot(plugprof, compile):
    unknown = compile("windows/relay.c", "-D__declspec(x)=", "-Dwork_run=abs", shared=True,
                      name="ntdll.so")

    recording = plugprof.record("true", env={"LD_PRELOAD": unknown})

    assert "unknown_windows_layer" in recording.blind_spots()
