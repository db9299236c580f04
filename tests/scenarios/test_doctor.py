"""`plugprof doctor`."""

import os
import re
import shutil

import pytest

from support.running import Plugprof


def rows(result):
    return {subject: (health, text) for health, subject, text
            in re.findall(r"^(ok|limited|FAILS) +(.+?)  +(.*)", result.stdout, re.M)}


def test_doctor_finds_all_in_order(plugprof):
    found = rows(plugprof.run("doctor"))

    assert list(found) == ["perf events", "locked memory", "timers", "ptrace", "64-bit agent",
                           "32-bit agent", "debug information"]
    assert {found[subject][0] for subject in ("locked memory", "ptrace", "64-bit agent")} == {"ok"}


def test_doctor_finds_ptrace_working_when_it_has_to_wait_for_a_cpu(plugprof, shell):
    # Under SCHED_BATCH, the waking sampler does not preempt the host that it is tried on.
    one_cpu = "taskset", "-c", min(os.sched_getaffinity(0)), "chrt", "--batch", 0

    for _ in range(20):
        assert rows(shell.run(*one_cpu, plugprof.program, "doctor"))["ptrace"][0] == "ok"


@pytest.mark.parametrize("what, failing, status", [
    ("perf", {"perf events"}, 0), ("ptrace", {"ptrace"}, 0),
    ("both", {"perf events", "ptrace"}, 0), ("all", {"perf events", "timers", "ptrace"}, 1)])
def test_doctor_names_what_is_denied(denied, what, failing, status):
    found = rows(denied(what).run("doctor", status=status))

    for subject in "perf events", "timers", "ptrace":
        health, text = found[subject]
        assert (health == "FAILS") == ("seccomp" in text) == (subject in failing)


def test_doctor_finds_a_damaged_agent(prefix, shell, tmp_path):
    shutil.copytree(prefix, tmp_path / "copy", symlinks=True)
    copy = Plugprof(tmp_path / "copy/bin/plugprof", shell)
    os.truncate(copy.path("agent"), 10)

    assert rows(copy.run("doctor", status=1))["64-bit agent"][0] == "FAILS"


def test_doctor_says_what_a_library_lacks(plugprof, compile, tmp_path):
    for name, flag in ("full", "-g"), ("plain", "-g0"), ("bare", "-s"):
        compile("sampling/waiting.c", flag, shared=True, name=name)
    (tmp_path / "text").write_text("not a library\n")

    found = rows(plugprof.run("doctor", "full", "plain", "bare", "text", "absent", status=2))

    assert found["full"][0] == "ok" and "-g" in found["plain"][1] and "strip" in found["bare"][1]
    assert found["text"][0] == found["absent"][0] == "FAILS"
