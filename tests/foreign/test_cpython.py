"""CPython's own tests. Those here use no sockets but their own, on the loopback interface."""

from xml.etree import ElementTree

import pytest

from support import tree

SUITES = """signal subprocess io threading faulthandler eintr thread threadsignals threading_local
    fork1 wait3 wait4 select poll epoll selectors fcntl mmap pty resource""".split()

# Tests whose result has to differ. These count calls with strace, and skip if LD_PRELOAD is set.
INHERENT = ["test_syscalls_read", "test_vfork_used_when_expected"]


def read_results(folder, output):
    path = folder / "results.xml"
    cases = ElementTree.parse(path).iter("testcase") if path.exists() else []
    return {case.get("name"): next((part.tag for part in case
                                    if part.tag in ("error", "failure", "skipped")), "passed")
            for case in cases}


@pytest.mark.parametrize("suite", SUITES)
def test_cpython(compare, suite):
    python = (tree.BUILD / "foreign/python").resolve()

    native = compare([python, "-m", "test", "--verbose", "--use", "walltime", "--junit-xml",
                      "results.xml", *(f"--ignore={name}" for name in INHERENT), f"test_{suite}"],
                     read_results)

    assert "passed" in native.values()
