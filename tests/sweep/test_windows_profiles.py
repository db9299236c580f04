"""CPU profiles of real Windows programs, which MSVC built."""

import pytest

from support.tree import TESTS
from support.wine import need_windows_node, need_windows_python, windows_dotnet_command

pytestmark = pytest.mark.parametrize("sampler", ["perf", "timer"], indirect=True)


def profile(plugprof, sampler, *command):
    return plugprof.record(*command, options=["--no-heap", "--sampler", sampler])


def share_of_whole_stacks(folded):
    return folded.without("[truncated]").total / folded.total


def test_python_has_whole_stacks_and_the_names_in_its_pdb(plugprof, wine, sampler):
    recording = profile(plugprof, sampler, "wine", need_windows_python(),
                        TESTS / "programs/windows/workload.py")

    samples = recording.folded()
    assert share_of_whole_stacks(samples) >= 0.95
    assert samples.through("pymain_run_python", "sre_ucs1_match").total > 0
    assert recording.folded("samples", "--plugin", "_sqlite3.pyd").through("sqlite3_step").total > 0


def test_nodes_names_are_demangled(plugprof, wine, sampler):
    script = "for (let i = 0; i < 300; i++) JSON.stringify(Array(9999).fill({i}))"

    samples = profile(plugprof, sampler, "wine", need_windows_node(), "-e", script).folded()

    assert samples.through("RtlUserThreadStart", "node::Start(int, char **)").total > 0
    assert not [frame for frame in samples.frames if frame.startswith("?")]


def test_native_dll_is_profiled_inside_dotnet(plugprof, wine, mingw, sampler, tmp_path):
    dll = mingw("windows/split.c", shared=True)

    recording = profile(plugprof, sampler, *windows_dotnet_command(tmp_path, "windows/Caller.cs"),
                        dll, 2, 300)

    work = recording.folded("samples", "--plugin", dll.name)
    assert 0.45 < work.chain("one_round", "sixty", "spin").total / work.total < 0.75
    assert work.through("coreclr_execute_assembly", "plugin_run").total > 0.9 * work.total
