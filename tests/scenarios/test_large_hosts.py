"""Large hosts and plugins get the same findings, though unloads then share their searches."""

import platform
import shutil
import signal

import pytest

from support.verdicts import ERRORS, check, functions


@pytest.fixture
def large_host(compile):
    return [compile("search/large_host.c", "-rdynamic"), 48]


def losses(verdict):
    return {functions(finding["stack"])[0]: finding["bytes"] for finding in verdict.of_kind("heap")
            if finding["severity"] == "error"}


def test_shared_scans_count_every_lost_block(plugprof, compile, large_host):
    verdict = check(plugprof, "--", *large_host, 20, "exit",
                    compile("search/rounds.c", "-DLEAKS", shared=True), status=ERRORS)

    assert (losses(verdict), verdict.blind_spots) == ({"lose_always": 2000, "lose_once": 7}, [])


def test_new_leak_does_not_wait_for_a_shared_scan(plugprof, compile, large_host):
    verdict = check(plugprof, "--", *large_host, 5, "kill",
                    compile("search/rounds.c", "-DLEAKS", shared=True), status=128 + signal.SIGKILL)

    assert losses(verdict) == {"lose_always": 500, "lose_once": 7}


def test_dangling_pointer_is_found_late_in_a_burst(plugprof, compile, large_host, tmp_path):
    clean = compile("search/rounds.c", shared=True, name="clean.so")
    faulty = compile("search/rounds.c", "-DDANGLES", shared=True, name="faulty.so")
    copies = [shutil.copy(clean, tmp_path / f"{number}.so") for number in range(35)]

    verdict = check(plugprof, "--", *large_host, 1, "exit", *copies, faulty, status=ERRORS)

    assert any("`on_event`" in finding["message"] and "`callback`" in str(finding)
               for finding in verdict.of_kind("dangling"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the plugin's code is for x86-64")
def test_plugin_with_many_jumps_to_similar_names_is_judged(plugprof, compile, large_host, tmp_path):
    """The host waits while the jumps are examined, and gives up on a recorder that is stuck."""
    names = [f"_ZN7project6detail7f{number:06}Ev" for number in range(30000)]
    (tmp_path / "jumps.S").write_text("".join(
        f".globl {name}\n.type {name},@function\n{name}:\n.cfi_startproc\njmp {target}@PLT\n"
        ".cfi_endproc\n" for name, target in zip(names, names[::-1])))
    plugin = compile("search/rounds.c", "-DLEAKS", tmp_path / "jumps.S", "-Wa,--noexecstack",
                     shared=True)

    verdict = check(plugprof, "--", *large_host, 1, "exit", plugin, status=ERRORS)

    assert (losses(verdict), verdict.blind_spots) == ({"lose_always": 100}, [])
