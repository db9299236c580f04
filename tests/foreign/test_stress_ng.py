"""stress-ng's stressors, with their own checks. None of these fills the disk or memory, changes a
setting of the machine, or uses a network."""

import re

import pytest

from support.programs import need

STRESSORS = {
    "signals": """sigabrt sigchld sigfd sigfpe sigio signal signest sigpending sigpipe sigq sigrt
        sigsegv sigsuspend sigtrap""",
    "timers": "alarm itimer nanosleep timer timerfd",
    "processes": "daemon exit-group fork vfork wait",
    "threads": "futex mutex pthread sem",
    "stacks": "bad-altstack context longjmp stackmmap",
    "pipes": "eventfd fifo pipe poll sendfile splice tee",
    "memory": "dynlib malloc mmap mprotect mremap",
}
LIMITS = {
    "malloc": ["--malloc-max", 1000], "mmap": ["--mmap-bytes", "4M"],
    "mremap": ["--mremap-bytes", "4M"], "pthread": ["--pthread-max", 32],
    "nanosleep": ["--nanosleep-threads", 4], "timer": ["--timer-freq", 10000],
    "timerfd": ["--timerfd-fds", 16],
}
# A stressor starts a child again if it dies, and says so only in its verbose output.
COMPLAINT = re.compile(r"^stress-ng: (?:fail|error):.*|child died: .*?'|terminated on signal: \d+",
                       re.M)


def read_results(folder, output):
    metrics = folder / "metrics"
    has_worked = metrics.exists() and re.search(r"bogo-ops: [1-9]", metrics.read_text())
    return {"has worked": bool(has_worked),
            "complaints": sorted({re.sub(r"\d{3,}", "N", line)
                                  for line in COMPLAINT.findall(output)})}


@pytest.mark.parametrize("stressor", [pytest.param(name, id=f"{group}-{name}")
                                      for group, names in STRESSORS.items()
                                      for name in names.split()])
def test_stress_ng(compare, stressor):
    native = compare([need("stress-ng"), f"--{stressor}", 1, *LIMITS.get(stressor, []), "--verify",
                      "--timeout", 2, "--verbose", "--metrics", "--yaml", "metrics"],
                     read_results, unprivileged=True)

    assert native["has worked"] and native["exit status"] == 0
