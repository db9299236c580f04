"""Verdicts on DLLs under Wine."""

import functools
import re
import signal

import pytest

from support.running import Plugprof, Shell
from support.tree import PROGRAM, TESTS
from support.verdicts import ERRORS, INCOMPLETE, check, cycle, functions
from support.wine import compile_windows, windows_dotnet_command

POSIX = TESTS / "programs/windows/posix"
AS_ON_LINUX = f"-I{POSIX}", "-include", "posix.h", "-w", "-O1"
WITH_CXX = *AS_ON_LINUX, "-fno-threadsafe-statics", POSIX / "free_pool.cpp"
OF_LINUX = re.compile(r"dlopen|dlclose|munmap|pthread|destructor\)|descriptor|nodelete")

# Each function of windows/mistakes.c, with its finding's kind and some of its words.
MISTAKES = {
    "leave_event": ("fd", "an event", "CloseHandle"),
    "leave_semaphore": ("fd", "a semaphore"),
    "leave_moved_handle": ("fd", "a copy"),
    "leave_stream": ("fd", "a file", "fclose"),
    "leave_socket": ("fd", "closesocket"),
    "leave_key": ("fd", "registry key", "RegCloseKey"),
    "leave_tls_slot": ("tls_key", "TlsFree"),
    "leave_fls_slot": ("tls_key", "FlsFree", "on_fiber_end"),
    "leave_section": ("lock", "`section`", "DeleteCriticalSection"),
    "leave_heap": ("mapping", "HeapDestroy"),
    "leave_region": ("mapping", "65,536 B", "VirtualFree"),
    "leave_view": ("mapping", "UnmapViewOfFile"),
    "leave_handler": ("callback", "on_exception", "RemoveVectoredExceptionHandler"),
    "leave_library": ("handle", "version.dll", "FreeLibrary"),
    "leave_thread": ("thread", "DllMain"),
    "lose_buffer": ("heap", "700 B lost"),
}
ALL_CALLS = [f"--call={name}" for name in ("use_system", *MISTAKES, "lose_with_thread")]


@pytest.fixture(scope="session")
def built(public):
    return functools.cache(functools.partial(compile_windows, public / "windows-verdicts"))


@pytest.fixture(scope="session")
def mistakes(built):
    return built("windows/mistakes.c", "-lws2_32", shared=True)


@pytest.fixture(scope="module")
def all_mistakes(running_wine, mistakes):
    """One verdict on them all."""
    shell = Shell(mistakes.parent)
    running_wine.serve(shell)
    yield cycle(Plugprof(PROGRAM, shell), "-n2", *ALL_CALLS, mistakes, status=ERRORS)
    shell.close()


def words(finding):
    return " ".join([finding["message"], *finding["notes"], finding["help"]])


@pytest.mark.parametrize("function", MISTAKES)
def test_mistake_is_one_error_in_windows_own_words(all_mistakes, function):
    kind, *expected = MISTAKES[function]

    [finding] = [each for each in all_mistakes.findings if function in functions(each["stack"])]

    assert (finding["kind"], finding["severity"], finding["count"]) == (kind, "error", 2)
    assert [word for word in expected if word not in words(finding)] == []
    assert not OF_LINUX.search(words(finding))


def test_ended_thread_holds_nothing_and_wine_is_not_blamed(all_mistakes):
    [other] = [each for each in all_mistakes.findings
               if not MISTAKES.keys() & set(functions(each["stack"]))]

    assert (other["severity"], other["bytes"]) == ("error", 2 * 600)
    assert "store_block" in functions(other["stack"])
    assert all_mistakes.json["complete"] and len(all_mistakes.json["plugins"]) == 1


def test_clean_twin_passes_while_wine_starts_its_services(plugprof, cold_wine, mistakes):
    verdict = cycle(plugprof, "--strict", "-n3", *ALL_CALLS, "--call=leave_filter",
                    "--call=enter_ready_section", mistakes, env={"TIDY": 1})

    assert verdict.findings == [] and verdict.json["without_plugin"]["findings"] == [], verdict.text
    assert (verdict.plugin("mistakes.dll")["loads"], len(verdict.json["plugins"])) == (3, 1)


def test_wines_numbers_do_not_hold_a_large_block(plugprof, wine, mistakes):
    verdict = cycle(plugprof, "-n2", "--call=lose_large_block", mistakes, status=ERRORS)

    assert verdict.lost == (2 * 50_000_000, 2)


@pytest.mark.parametrize("name", ["opengl32.dll", "no_suffix", "größe.dll"])
def test_cycle_loads_the_file_whatever_its_name(plugprof, wine, mistakes, tmp_path, name):
    (tmp_path / name).write_bytes(mistakes.read_bytes())
    for variable in "LANG", "LC_ALL", "LC_CTYPE":
        plugprof.shell.environment.pop(variable, None)

    verdict = cycle(plugprof, "-n1", "--call=lose_buffer", tmp_path / name, status=ERRORS)

    assert verdict.plugin(name)["lost_bytes"] == 700


def test_pointer_that_windows_keeps_dangles(plugprof, wine, mistakes):
    finding = cycle(plugprof, "-n1", "--call=leave_filter", mistakes, status=ERRORS).only()

    assert finding["kind"] == "dangling" and "on_exception" in finding["message"]
    assert not OF_LINUX.search(words(finding))


def test_dll_that_stays_loaded_is_judged_at_exit(plugprof, wine, mistakes):
    verdict = cycle(plugprof, "-n1", "--call=pin_itself", "--call=leave_event",
                    "--call=lose_buffer", mistakes, status=ERRORS)

    assert {(each["kind"], each["severity"]) for each in verdict.findings} == {
        ("pinned", "warning"), ("fd", "note"), ("heap", "error")}
    assert "FreeLibrary did not unload it" in verdict.text and verdict.lost == (700, 1)


def test_critical_section_in_a_freed_block(plugprof, wine, mistakes):
    verdict = cycle(plugprof, "-n1", "--call=enter_freed_section", mistakes, status=ERRORS)

    [finding] = verdict.of_kind("teardown_order")
    assert functions(finding["stack"])[0] == "enter_freed_section"


@pytest.fixture
def check_specimen(plugprof, wine, built):
    def run(source, name, *flags, **options):
        dll = built(TESTS / "specimens" / source, *flags, shared=True, name=name)
        return check(plugprof, "--strict", "wine", built("windows/specimen_host.c"), dll, 3,
                     **options)
    return run


@pytest.mark.parametrize("when", ["FROM_MAIN", "FROM_CONSTRUCTOR"])
def test_leaky_specimen(check_specimen, when):
    verdict = check_specimen("leaky_plugin.c", f"leaky_{when}.dll", *AS_ON_LINUX, f"-D{when}",
                             status=ERRORS)

    assert verdict.lost == (3 * 5333, 3 * 12)
    assert sorted((each["kind"], each["count"]) for each in verdict.findings
                  if each["kind"] != "heap") == [
        ("fd", 3), ("growth", 3), ("mapping", 3), ("tls_key", 3)]


def test_clean_specimen(check_specimen):
    assert check_specimen("clean_plugin.c", "clean.dll", *AS_ON_LINUX).findings == []


def test_teardown_order_specimens(check_specimen):
    def verdict(variant, **options):
        return check_specimen("lazy_statics.cpp", f"{variant}.dll", *WITH_CXX, f"-DMUTEX_{variant}",
                              **options)

    assert verdict("FIXED").findings == []
    leaked = verdict("LEAKED", status=ERRORS)
    assert leaked.lost == (3 * 40, 3) and len(leaked.of_kind("lock")) == 1
    finding = verdict("DESTROYED", status=ERRORS).only()
    assert finding["kind"] == "teardown_order" and "entered after it was deleted" in words(finding)
    assert any("shutdown_statics" in name for name in functions(finding["stack"]))
    assert any("~Mutex" in name for name in functions(finding["other_stack"]))


@pytest.fixture
def twins(plugprof, wine, built):
    host = built("twins/host.cpp", *AS_ON_LINUX, "-Wl,--out-implib,host.a")
    plugin = built("twins/plugin.cpp", *WITH_CXX, host.with_suffix(".a"), shared=True)
    backend = built("windows/mistakes.c", "-lws2_32", shared=True)

    def run(steps, has_clean_twin=True):
        command = "wine", host, plugin, *steps.split()
        if has_clean_twin:
            clean = check(plugprof, "--strict", *command, env={"TIDY": 1, "BACKEND": backend})
            assert clean.findings == [], clean.text
        return check(plugprof, *command, env={"BACKEND": backend}, status=ERRORS)
    return run


def test_twins_that_leave_pointers_blocks_and_a_handle(twins):
    verdict = twins("leave_object close")
    assert "Gain" in verdict.of_kind("dangling")[0]["message"]

    finding = twins("leave_listener close").only()
    assert (finding["kind"], finding["severity"]) == ("dangling", "error")
    assert "leave_listener" in functions(finding["stack"]) and "on_idle" in finding["message"]

    verdict = twins("leave_handle lose_block hand_over_block close release")
    assert [functions(each["stack"])[0] for each in verdict.of_kind("handle")] == ["leave_handle"]
    assert verdict.lost == (500 + 300, 2)


def test_twin_that_leaves_a_hosts_thread_inside(twins):
    """Its clean twin waits for the thread as it unloads, which DllMain cannot do."""
    [finding] = twins("leave_job close", has_clean_twin=False).of_kind("thread")

    assert finding["severity"] == "error" and "wait_for_work" in finding["message"]


def test_native_dll_inside_dotnet(plugprof, wine, built, tmp_path):
    dll = built(TESTS / "specimens/leaky_plugin.c", *AS_ON_LINUX, "-Dplugin_main=plugin_run",
                shared=True, name="native.dll")

    verdict = check(plugprof, *windows_dotnet_command(tmp_path, "windows/Caller.cs"), dll, 2, 0,
                    status=ERRORS)

    assert verdict.json["complete"] and len(verdict.json["plugins"]) == 1
    assert verdict.lost == (2 * 5333, 2 * 12)
    assert {each["kind"] for each in verdict.findings} == {"heap", "fd", "mapping", "tls_key"}


def test_threads_that_are_ended_while_they_allocate_leave_no_blind_spot(plugprof, wine, built,
                                                                        mistakes):
    verdict = check(plugprof, "wine", built("windows/busy_at_exit.c"), mistakes, status=0)

    assert (verdict.findings, verdict.blind_spots) == ([], [])


def test_timeout_says_where_the_dll_waits(plugprof, wine, mistakes):
    verdict = cycle(plugprof, "--timeout", 5, "--call=hang", mistakes, status=None)

    assert verdict.status == 124 and "hang" in functions(verdict.only()["stack"])


def test_unpatched_wine_gives_no_clean_verdict(plugprof, wine, mistakes):
    verdict = cycle(plugprof, "--no-patch", "-n1", "--call=leave_event", mistakes,
                    status=INCOMPLETE)

    assert not verdict.json["complete"]


@pytest.mark.parametrize("option, env, status, said", [
    ("--call=absent", {}, 125, "exports no function 'absent'"),
    ("-n1", {"REFUSE": 1}, 126, "DllMain")])
def test_cycle_explains_why_it_could_not_start(plugprof, wine, mistakes, option, env, status, said):
    text = plugprof.run("cycle", option, mistakes, env=env, status=status).stderr

    assert said in text and "no findings" not in text


def test_cycle_says_where_a_dll_crashed_though_the_status_is_0(plugprof, wine, mistakes):
    """Without a filter, Wine's debugger ends the process with 5 or with 0, by chance."""
    verdict = cycle(plugprof, "--call=hide_crashes", "--call=crash", mistakes,
                    status=128 + signal.SIGSEGV)

    assert "failed in cycle 1 of 5, while calling crash" in verdict.text


def test_cycle_refuses_what_it_cannot_load(plugprof, built, mistakes, tmp_path):
    image = bytearray(mistakes.read_bytes())
    (tmp_path / "cut.dll").write_bytes(image[:len(image) // 8])
    plugprof.shell.run("objcopy", "--strip-all", "-O", "pei-i386", mistakes, "small.dll")

    assert "cut short" in plugprof.run("cycle", "cut.dll", status=126).stderr
    assert "32-bit" in plugprof.run("cycle", "small.dll", status=126).stderr
    assert "plugprof check" in plugprof.run("cycle", built("windows/specimen_host.c"),
                                            status=126).stderr
    assert "Install it" in plugprof.run("cycle", mistakes, env={"PATH": "/none"}, status=125).stderr
