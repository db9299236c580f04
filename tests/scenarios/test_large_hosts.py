"""In a large host, unloads share their searches for pointers. The findings are the same."""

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
