"""Probes and redirected jumps in hosts and plugins that depend on their return addresses."""

import json
import platform
from pathlib import Path

import pytest

from support.programs import need
from support.tree import TESTS
from support.verdicts import ERRORS, check

SOURCES = TESTS / "programs/probes"
TAIL_CALLS = "-foptimize-sibling-calls"


def counts(recording):
    """Entries and unfinished calls, of the functions that were called."""
    return {row["function"]: (row["count"], row["unfinished"])
            for row in json.loads(recording.report("--json"))["calls"] if row["count"]}


def said(recording, kind):
    spots = json.loads(recording.report("--json"))["blind_spots"]
    return " ".join(spot["message"] for spot in spots if spot["kind"] == kind)


@pytest.mark.parametrize("glob", ["make", "@entry"])
def test_v8_collects_and_throws_under_a_timed_call(plugprof, compile, glob):
    headers = Path(need("node")).resolve().parents[1] / "include/node"
    if not (headers / "node.h").exists():
        pytest.skip("Node's headers are not installed")
    addon = compile("probes/v8_addon.cpp", "-std=gnu++20", "-w", f"-I{headers}", shared=True,
                    name="addon.node")
    script = plugprof.shell.folder / "main.js"
    script.write_text((SOURCES / "v8_addon.js").read_text())

    recording = plugprof.record("node", script, addon, options=["--calls", glob])

    assert recording.stdout == "9900000 1000\n"
    assert [row for name, row in counts(recording).items() if "make" in name] == [(100000, 0)]


def test_jvm_collects_and_throws_under_a_timed_call(plugprof, shell, compile):
    headers = Path(need("javac")).resolve().parents[1] / "include"
    plugin = compile("probes/jni_plugin.c", TAIL_CALLS, f"-I{headers}", f"-I{headers}/linux",
                     shared=True)
    shell.run("javac", "-d", ".", SOURCES / "Natives.java")

    recording = plugprof.record(need("java"), "-Xmx16m", "Natives", plugin,
                                options=["--calls", "Java_Natives_*"])

    assert recording.stdout == f"200000000 {168 * 20000} 20000\n"
    # On x86 this one's arguments cannot be copied, since it ends in a jump through a pointer.
    unseen = 20000 if platform.machine() == "x86_64" else 0
    assert counts(recording) == {"Java_Natives_allocate": (20000, unseen),
                                 "Java_Natives_fail": (20000, 0), "Java_Natives_weigh": (20000, 0)}
    assert ("JIT" in said(recording, "untimed_calls")) == bool(unseen)


@pytest.mark.parametrize("function, expected", [("internal_call", (100, 50)),
                                                ("invoked", (100, 0))])
def test_mono_collects_and_throws_under_a_timed_call(plugprof, shell, compile, function, expected):
    compile("probes/mono_plugin.c", shared=True)
    shell.run(need("mcs"), "-optimize", "-out:natives.exe", SOURCES / "Natives.cs")

    recording = plugprof.record(need("mono"), "natives.exe", options=["--calls", function])

    assert recording.stdout == "2500 2900\n"
    assert counts(recording) == {function: expected}


def test_plugin_with_its_own_unwinder_still_throws(plugprof, compile, bits):
    plugin = compile("probes/throwing.cpp", "-static-libgcc", "-static-libstdc++",
                     "-Wl,--exclude-libs,ALL", shared=True, bits=bits)

    recording = plugprof.record(compile("loading/host.c", bits=bits), plugin, "run",
                                options=["--calls", "*"])

    seen = counts(recording)
    assert (seen["plugin_main"], seen["throw_number"]) == ((1, 0), (10, 10))
    assert "_Unwind_RaiseException" not in seen
    assert "return address" in said(recording, "unpatched_functions")


@pytest.fixture
def readers(plugprof, compile, bits):
    def record(*flags, compiler=None):
        for name in ("libhelper.so", "libbackend.so"):
            library = compile("probes/helper.c", shared=True, bits=bits, name=f"private/{name}")
        plugin = compile("probes/readers.c", TAIL_CALLS, *flags, f"-L{library.parent}", "-lhelper",
                         "-Wl,-rpath,$ORIGIN/private", shared=True, bits=bits, compiler=compiler)
        return plugprof.record(compile("loading/host.c", bits=bits), plugin, "run",
                               options=["--calls", "*"])
    return record


@pytest.mark.parametrize("compiler, flags", [
    (None, []), ("clang", []), (None, ["-fno-plt"]), (None, ["-fno-omit-frame-pointer"]),
    (None, ["-fno-asynchronous-unwind-tables", "-g0"])])
def test_function_that_depends_on_its_return_address_is_left_alone(readers, bits, compiler, flags):
    if bits == 32 and "-fno-plt" in flags:
        pytest.skip("such code reaches an import by a pointer, which is not followed")
    recording = readers(*flags, compiler=compiler)

    seen = counts(recording)
    assert not {"reads_in_leaf", "reads_in_frame", "jumps_to_reader"} & set(seen)
    assert (seen["plugin_main"], seen["is_ours"]) == ((1, 0), (4, 0))
    assert seen["measures_by_pointer"] == seen["jumps_to_malloc"] == (1, 0)
    for name in ("reads_in_leaf", "reads_in_frame", "jumps_to_reader"):
        assert name in said(recording, "unpatched_functions")


def test_jump_to_dlopen_through_a_pointer_ends_the_timing(readers):
    recording = readers()

    assert counts(recording)["opens_by_pointer"] == (1, 1)
    assert "dlopen" in said(recording, "untimed_calls")
    assert "libc.so" not in said(recording, "unpatched_functions")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds x86 code")
def test_unpatched_loader_function_is_a_blind_spot(plugprof, compile):
    early = compile("probes/breakpoint.c", "-D_GNU_SOURCE", "-nostartfiles", "-Wl,-z,initfirst",
                    shared=True, name="libearly.so")
    host = compile("loading/host.c", "-Wl,--no-as-needed", early)

    recording = plugprof.record(host, compile("probes/throwing.cpp", shared=True), "run",
                                options=["--calls", "plugin_main"])

    assert "dlmopen" in said(recording, "unpatched_functions")
    assert counts(recording) == {"plugin_main": (1, 0)}


@pytest.mark.parametrize("glob, functions", [("lib*", "@entry"), ("*", "*")])
def test_plugin_glob_may_match_libc_and_the_agent(plugprof, compile, bits, glob, functions):
    plugin = compile("probes/throwing.cpp", shared=True, bits=bits, name="libthrowing.so")

    recording = plugprof.record(compile("loading/host.c", bits=bits), plugin, "run", "close",
                                options=["--plugin", glob, "--calls", functions])

    assert counts(recording)["plugin_main"] == (1, 0)
    assert not [row for row in json.loads(recording.report("--json"))["calls"]
                if "plugprof" in row["module"]]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds x86 code")
def test_caller_without_unwind_table_finds_its_own_return_address(plugprof, compile):
    recording = plugprof.record(compile("probes/bare_caller.c"),
                                compile("probes/callees.c", TAIL_CALLS, shared=True),
                                options=["--calls", "*"])

    assert counts(recording) == {"in_registers": (1, 0), "on_stack": (1, 0), "variadic": (1, 1),
                                 "passes_on": (1, 1)}
    assert "no unwind table" in said(recording, "untimed_calls")
    heap = recording.folded("alloc_objects")
    assert heap.leaf("on_stack").total == 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds x86 code")
def test_jumps_through_a_library_are_followed_for_a_caller_without_unwind_table(plugprof, compile):
    library = compile("probes/forwarding_library.c", TAIL_CALLS, shared=True, name="libforward.so")
    plugin = compile("probes/forwarding_plugin.c", TAIL_CALLS, f"-L{library.parent}", "-lforward",
                     "-Wl,-rpath,$ORIGIN", shared=True)

    verdict = check(plugprof, "--", compile("probes/bare_caller.c", "-DFUNCTION=\"forward\""),
                    plugin, status=ERRORS)

    [lost] = verdict.of_kind("heap")
    assert (lost["bytes"], verdict.blind_spots) == (36, [])
    assert "forward" in [frame["function"] for frame in lost["stack"]]


def test_jump_to_an_operator_new_keeps_its_stack_arguments(plugprof, compile):
    library = compile("probes/engine.cpp", shared=True, name="libengine.so")
    plugin = compile("probes/engine_user.cpp", TAIL_CALLS, f"-L{library.parent}", "-lengine",
                     "-Wl,-rpath,$ORIGIN", shared=True)

    result = plugprof.run("check", "--", compile("loading/host.c"), plugin, "run", "close")

    assert result.stdout == "taken\n"


def test_no_patch_leaves_the_code_as_it_is(plugprof, shell, compile):
    plugin = compile("probes/checksum.c", TAIL_CALLS, shared=True)
    command = compile("loading/host.c"), plugin, "run", "close"
    native = shell.run(*command).stdout

    unpatched = plugprof.run("check", "--no-patch", "--", *command, status=24)

    assert unpatched.stdout == native != plugprof.run("check", "--", *command).stdout
    assert "was not patched" in unpatched.stderr
    assert "was not patched" in plugprof.run("cycle", "--no-patch", plugin, status=24).stderr


def test_no_patch_refuses_probes(plugprof, compile):
    command = compile("loading/host.c"), compile("probes/checksum.c", shared=True), "run", "close"

    result = plugprof.run("check", "--no-patch", "--alloc-function", "make", "--", *command,
                          status=24)

    assert "--no-patch forbids it" in result.stderr
    assert "--no-patch" in plugprof.run("check", "--no-patch", "--realtime", "make", "--", *command,
                                        status=125).stderr
