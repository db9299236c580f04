"""Each specimen gets the verdict that tests/specimens/README.md gives it, over three loads."""

import glob
import os
import re
from pathlib import Path

import pytest

from support.programs import need, need_library
from support.tree import TESTS
from support.verdicts import ERRORS, MEMCHECK, check, cycle, functions, memcheck_loss

REPEATS = int(os.environ.get("PLUGPROF_REPEATS", "2"))
# Of these, libgomp, libpixman and libcairo leak.
LIBRARIES = ["libz.so.1", "libxml2.so.2", "libsqlite3.so.0", "libgnutls.so.30", "libselinux.so.1",
             "libglib-2.0.so.0", "libdw.so.1", "libgomp.so.1", "libpixman-1.so.0", "libcairo.so.2"]


@pytest.fixture
def host(specimen):
    def words(name, *options):
        program = specimen("strict_host32" if name.endswith("32") else "strict_host")
        return [program, "-u", "-r3", "-w0", *options, specimen(name)]
    return words


def assert_leaky(verdict):
    [plugin] = verdict.json["plugins"]
    errors = {finding["stack"][0]["function"]: (finding["kind"], finding["count"], finding["bytes"])
              for finding in plugin["findings"] if finding["severity"] == "error"}

    assert (plugin["loads"], plugin["unloads"], verdict.json["complete"]) == (3, 3, True)
    assert verdict.lost == (3 * 5333, 3 * 12), verdict.text
    assert errors == {
        "leak_direct": ("heap", 3, 3 * 1111), "leak_static": ("heap", 3, 3 * 2222),
        "leak_list": ("heap", 30, 3 * 2000), "leak_fd": ("fd", 3, 0),
        "leak_mapping": ("mapping", 3, 3 * 20480), "leak_key": ("tls_key", 3, 0)}
    assert all(finding["every_load"] for finding in plugin["findings"])


@pytest.mark.parametrize("name, options", [
    ("leaky", []), ("leaky", ["-t2"]), ("leaky_ctor", []), ("leaky32", []), ("leaky32", ["-t2"])])
def test_leaky_loses_what_it_is_known_to(any_user, host, name, options):
    for _ in range(REPEATS):
        assert_leaky(check(any_user, *host(name, *options), status=ERRORS))


@pytest.mark.parametrize("options", [[], ["-t2"]], ids=["main_thread", "threads"])
def test_stale_frames_hide_no_leak(plugprof, specimen, compile, tmp_path, bits, options):
    source = (TESTS / "specimens/leaky_plugin.c").read_text()
    assert "    scrub_stack();\n" in source
    (tmp_path / "leaky.c").write_text(source.replace("    scrub_stack();\n", ""))
    compile(tmp_path / "leaky.c", "-w", shared=True, bits=bits, name="plugins/leaky.so")
    program = specimen("strict_host32" if bits == 32 else "strict_host")

    for _ in range(REPEATS):
        assert_leaky(check(plugprof, program, "-u", "-r3", "-w0", *options, "plugins",
                           status=ERRORS))


def test_findings_name_the_line_the_static_and_the_growth(plugprof, host):
    verdict = check(plugprof, *host("leaky"), status=ERRORS)

    assert re.search(r"^leaky_plugin\.c:\d+: error: leaky\.so: 1,111 B lost on each of 3 loads",
                     verdict.text, re.M)
    assert "the static `cache` held it" in verdict.text
    [growth] = verdict.of_kind("growth")
    assert (growth["severity"], growth["bytes"]) == ("warning", 3 * 4444)


def test_losses_are_in_the_recording(plugprof, host):
    check(plugprof, "-o", "run.plugprof", *host("leaky"), status=ERRORS)
    recording = plugprof.open("run.plugprof")

    assert recording.folded("leaked_space").total == 3 * 5333
    assert recording.folded("leaked_objects").leaf("leak_list").total == 30


def test_many_loads_all_get_their_verdict(plugprof, host):
    assert check(plugprof, *host("leaky", "-r100"), status=ERRORS).lost == (533300, 1200)


@pytest.mark.parametrize("name", ["clean", "clean_ctor", "clean32", "lazy_fixed", "pinned_control"])
def test_sound_plugin_has_no_finding(plugprof, host, compile, specimen, name):
    busy_host = compile("unload/host.c", bits=32 if name.endswith("32") else 64)
    [library] = specimen(name).glob("*.so")

    for _ in range(REPEATS):
        assert check(plugprof, "--strict", *host(name, "-v")).findings == []
        assert check(plugprof, "--strict", *host(name, "-t4")).findings == []
        assert check(plugprof, "--strict", busy_host, "busy", library, "plugin_main").findings == []


def test_leaked_mutex_is_lost(plugprof, host):
    finding = check(plugprof, *host("lazy_leaked"), status=ERRORS).only()

    assert (finding["kind"], finding["bytes"], finding["count"]) == ("heap", 120, 3)
    assert "statics_mutex" in finding["stack"][0]["function"]


@pytest.mark.parametrize("aborts, status, count", [(0, ERRORS, 3), (1, 134, 1)])
def test_destroyed_mutex_has_both_stacks_and_the_order(plugprof, host, aborts, status, count):
    verdict = check(plugprof, *host("lazy_destroyed", "-p"), env={"LAZY_ABORT": aborts},
                    status=status)

    assert [each["kind"] for each in verdict.findings] == ["teardown_order"] + ["crash"] * aborts
    finding = verdict.findings[0]
    assert finding["count"] == count
    assert any("shutdown_statics" in name for name in functions(finding["stack"]))
    assert "~Mutex" in finding["other_stack"][0]["function"]
    assert re.search(r"shutdown_at_unload` was built as number 1 .*mutex` as number 2",
                     finding["notes"][0])


@pytest.mark.parametrize("name, reason", [
    ("pinned_unique", "unique symbol `Counter<int>::value`"), ("pinned_nodelete", "NODELETE"),
    ("pinned_tls", "thread_local destructor")])
def test_pinned_plugin_gets_its_reason(plugprof, host, name, reason):
    finding = check(plugprof, *host(name)).only()

    assert (finding["kind"], finding["severity"]) == ("pinned", "warning")
    assert reason in finding["message"]
    check(plugprof, "--strict", *host(name), status=ERRORS)


def test_ended_thread_pins_nothing(plugprof, host):
    assert check(plugprof, *host("pinned_tls", "-t1")).findings == []


def test_static_llvm_loses_what_memcheck_says(plugprof, shell, host, specimen):
    need("valgrind")
    env = {"JIT_MS": 1}
    memcheck = shell.run(*MEMCHECK, *host("llvm_static", "-p", "-r1"), env=env)
    known, _ = memcheck_loss(memcheck.stderr)

    # strict_host is not PIE, so its heap lies below 1 GiB, where a plain number can point into a
    # block and make it only possibly lost. The heap of cycle's own host lies beyond such numbers.
    [library] = specimen("llvm_static").glob("*.so")
    for _ in range(REPEATS):
        verdict = cycle(plugprof, "-n3", "--call", "plugin_main", library, env=env, status=ERRORS)
        assert verdict.lost[0] == pytest.approx(3 * known, rel=0.01), verdict.text
    assert len(verdict.findings) < 20, "a thousand blocks have a few root causes"


@pytest.mark.parametrize("name, shutdown", [("llvm_static", 1), ("llvm_shared", 0)])
def test_llvm_that_is_shut_down_or_stays_loses_nothing(plugprof, host, name, shutdown):
    assert check(plugprof, *host(name), env={"JIT_MS": 1, "JIT_SHUTDOWN": shutdown}).findings == []


def test_lavapipe_loses_no_heap_but_its_cache_table_on_amd(plugprof, specimen):
    manifests = glob.glob("/usr/share/vulkan/icd.d/lvp_icd*x86_64*.json")
    if not manifests:
        pytest.skip("lavapipe is not installed (Debian: mesa-vulkan-drivers)")
    verdict = check(plugprof, specimen("vulkan_cycle"), 3, status=None,
                    env={"VK_ICD_FILENAMES": manifests[0], "MESA_SHADER_CACHE_DISABLE": "true"})

    assert verdict.json["complete"] and verdict.plugin("libvulkan_lvp.so")["unloads"] >= 3
    # There Mesa keeps a 128-byte CPU mask for each L3 cache in a static, and never frees them.
    # Memcheck does not see that, since it poses as an Intel CPU.
    if "AuthenticAMD" in Path("/proc/cpuinfo").read_text() and verdict.findings:
        finding = verdict.only()
        assert finding["bytes"] % (128 * finding["count"]) == 0
        assert any("pthread_once" in name for name in functions(finding["stack"]))
    else:
        assert verdict.lost == (0, 0)


@pytest.mark.parametrize("name", LIBRARIES)
def test_cycle_agrees_with_memcheck_on_system_library(plugprof, shell, compile, name):
    need("valgrind")
    library = need_library(name)
    # Memcheck's heap lies low, where a timer of the loader's can seem to point into a lost block.
    known = memcheck_loss(shell.run(*MEMCHECK, compile("unload/host.c"), "only_loading",
                                    library).stderr, "definitely|indirectly|possibly")

    verdict = cycle(plugprof, "-n3", library, status=None)
    assert verdict.json["complete"] and verdict.lost == known, verdict.text
