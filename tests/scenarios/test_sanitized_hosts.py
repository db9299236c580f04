"""A sanitizer in the host comes to the same result with plugprof as without it."""

import pytest

from support.verdicts import check

LEAK_CHECKERS = [("gcc", "address"), ("gcc", "leak"), ("clang", "address"), ("clang", "leak")]


@pytest.fixture
def sanitized(compile, shell):
    def command(compiler, sanitizer):
        words = [compile("sanitized/host.c", f"-fsanitize={sanitizer}", compiler=compiler),
                 compile("sanitized/plugin.c", shared=True)]
        if shell.run(*words, status=None).returncode != 0:
            pytest.skip("this sanitizer's runtime does not work on this kernel")
        return words
    return command


@pytest.mark.parametrize("compiler, sanitizer",
                         [*LEAK_CHECKERS, ("gcc", "thread"), ("clang", "thread")])
def test_clean_host_passes(plugprof, sanitized, compiler, sanitizer):
    command = sanitized(compiler, sanitizer)

    recording = plugprof.record(*command)
    verdict = check(plugprof, *command, status=None)

    assert (verdict.json["host_status"], verdict.findings) == (0, []), verdict.text
    assert "Sanitizer" not in recording.stderr + verdict.text
    assert ("unchecked_heap" in verdict.blind_spots) == (sanitizer != "address")


@pytest.mark.parametrize("compiler, sanitizer", LEAK_CHECKERS)
def test_hosts_own_leak_is_still_reported(plugprof, shell, sanitized, compiler, sanitizer):
    command = [*sanitized(compiler, sanitizer), "leak"]
    status = shell.run(*command, status=None).returncode

    recording = plugprof.record(*command, status=status)
    verdict = check(plugprof, *command, status=None)

    assert verdict.json["host_status"] == status != 0
    for text in recording.stderr, verdict.text:
        assert "lose_blocks" in text and text.count("Direct leak") == 1
