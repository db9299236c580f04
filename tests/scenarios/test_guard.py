"""--guard stops a bad access at its instruction, and lets the host go on."""

import os
import random
import re

import pytest

from support.programs import need, need_userfaultfd
from support.tree import TESTS
from support.verdicts import ERRORS, INCOMPLETE, check, cycle, functions

# The plugin's function: the kind, and words of the message.
FAULTS = {
    "read_past_the_end": ("overflow", "read 4 bytes past the end of a block of 96"),
    "write_past_a_large_block": ("overflow", "written just past the end of a block of 100000"),
    "read_before_a_page": ("overflow", "read 1 byte before a block of 4096"),
    "read_after_free": ("use_after_free", "read 120 bytes into a block of 200"),
    "write_after_realloc": ("use_after_free", "written 3 bytes into a block of 16"),
    "have_the_kernel_overflow": ("overflow", "written just past the end of a block of 64"),
    "read_in_a_child": ("use_after_free", "read 8 bytes into a block of 48"),
    "read_with_signals_blocked": ("overflow", "read just past the end of a block of 32"),
}


@pytest.fixture
def build(compile):
    need_userfaultfd()

    def command(bits=64, mended=False):
        return [compile("guard/host.c", bits=bits),
                compile("guard/plugin.c", "-w", "-U_FORTIFY_SOURCE", *["-DMENDED"] * mended,
                        shared=True, bits=bits, name="mended.so" if mended else "faulty.so")]
    return command


def place_of(function):
    lines = (TESTS / "programs/guard/plugin.c").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if f"{function} is here" in line]
    return f"plugin.c:{number}"


def test_one_run_finds_every_access_at_its_line(any_user, build, bits):
    verdict = check(any_user, "--guard", *build(bits), *FAULTS, status=ERRORS)

    assert "host: done" in verdict.text and len(verdict.findings) == len(FAULTS), verdict.text
    for function, (kind, words) in FAULTS.items():
        [finding] = [each for each in verdict.findings if each["place"] == place_of(function)]
        stacks = {each["label"]: functions(each["frames"]) for each in finding.get("stacks", [])}

        assert finding["kind"] == kind and words in finding["message"] and words in verdict.text
        assert "main" in functions(finding["stack"])
        if function == "read_in_a_child":  # the block was freed in another process
            continue
        assert stacks["allocated"][:2] == ["make", function]
        assert (function in stacks.get("freed", [])) == (kind == "use_after_free")


def test_clean_twins_have_no_finding(plugprof, build, bits):
    verdict = check(plugprof, "--guard", *build(bits, mended=True), *FAULTS,
                    "reuse_slots_in_threads", "manage_its_own_pages")

    assert verdict.findings == [] and "host: done" in verdict.text


def test_leaks_are_still_found(plugprof, build):
    verdict = check(plugprof, "--guard", *build(), "lose_a_chain", status=ERRORS)

    assert verdict.lost == (1024, 2)


def test_cycle_counts_an_access_once_for_each_load(plugprof, build):
    verdict = cycle(plugprof, "--guard", "--call", "read_after_free", build()[1], status=ERRORS)

    assert (verdict.only()["kind"], verdict.only()["count"]) == ("use_after_free", 5)


def test_access_is_found_in_python(plugprof, build):
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).read_after_free(); print('on')"
    verdict = check(plugprof, "--guard", "--plugin", "faulty.so", "/usr/bin/python3", "-X",
                    "faulthandler", "-c", script, build()[1], status=ERRORS)

    assert verdict.only()["place"] == place_of("read_after_free")
    assert "Fatal Python error" not in verdict.text


def test_sampling_past_the_budget_is_said(plugprof, build):
    verdict = check(plugprof, "--guard", *build(), "exceed_the_budget")

    assert 40 - 31 <= verdict.json["unguarded_blocks"] <= 40 - 16
    assert "had no guard page" in verdict.text


def test_refused_mechanism_leaves_the_default_checks(denied, build):
    refused = denied("userfaultfd")
    clean = check(refused, "--guard", *build(mended=True), "read_after_free", status=INCOMPLETE)
    faulty = check(refused, "--guard", *build(), "write_after_realloc", status=ERRORS)

    assert clean.blind_spots == ["no_guard"] and "default checks were used" in clean.text
    assert faulty.only()["kind"] == "use_after_free"


def plant(chance):
    """A misuse of `p`, its block's size, and whether the manual says that --guard misses it."""
    size = chance.choice([chance.randint(2, 120), chance.randint(121, 5000),
                          chance.randint(5001, 400_000)])
    inside, past, before = chance.randrange(size), chance.randrange(60), chance.randint(1, 60)
    slack = -size % 16
    start_in_page = -(size + slack) % os.sysconf("SC_PAGE_SIZE")
    return size, *chance.choice([
        (f"sink = p[{size + past}]; free(p);", past < slack),
        (f"sink = p[-{before}]; free(p);", before <= start_in_page),
        (f"p[{size + past}] = 1; free(p);", False),
        (f"p[-{before}] = 1; free(p);", False),
        (f"memset(p, 1, {size + 1 + past}); free(p);", False),
        (f"free(p); sink = p[{inside}];", False),
        (f"free(p); p[{inside}] = 1;", False),
        (f"free(p); memcpy(copy, p + {inside}, 1);", False),
        (f"char *q = realloc(p, {size * 2}); sink = p[{inside}]; free(q);", False),
        ("free(p); free(p);", False),
        (f"free(p + {inside or 1}); free(p);", False),
        (f"sink = p[{inside}]; p[{size - 1}] = 1; free(p);", False),  # correct
    ])


@pytest.mark.parametrize("seed", range(int(os.environ.get("MISUSE_SEEDS", 1))))
def test_guard_finds_what_memcheck_finds(plugprof, shell, compile, build, tmp_path, seed):
    chance = random.Random(seed)
    planted = {f"run{number}": plant(chance) for number in range(100)}
    (tmp_path / "planted.c").write_text(
        "#include <stdlib.h>\n#include <string.h>\nstatic char sink, copy[1];\n" + "".join(
            f"void {name}(void) {{ char *p = calloc(1, {size}); {body} }}\n"
            for name, (size, body, _) in planted.items()))
    command = [build()[0], compile(tmp_path / "planted.c", "-O0", "-w", "-fno-builtin",
                                   shared=True), *planted]

    log = shell.run(need("valgrind"), "--redzone-size=128", *command).stderr
    invalid = set(re.findall(r"Invalid (?:read|write|free).*\n(?:.*\n){0,2}?.*: (run\d+) ", log))
    verdict = check(plugprof, "--guard", *command, status=ERRORS)
    found = {name for finding in verdict.findings for name in functions(finding["stack"])}

    assert len(invalid) > 80
    assert found & set(planted) == {name for name in invalid if not planted[name][2]}
