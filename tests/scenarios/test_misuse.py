"""Misuse of memory: each faulty plugin beside its clean twin, and plugins with a random fault."""

import os
import random
import re

import pytest

from support.programs import need, need_library
from support.verdicts import ERRORS, INCOMPLETE, check, cycle, functions

SEGV, ABORT = 139, 134
FLAGS = ["-O0", "-w", "-fno-builtin"]

# The plugin's function: the kind, words of the message, and a function of each labelled stack.
FAULTS = {
    "free_twice": ("double_free", "96 bytes", {"freed": "drop", "allocated": "make"}),
    "free_large_twice": ("double_free", "3145728 bytes", {"freed": "drop", "allocated": "make"}),
    "free_after_realloc": ("double_free", "16 bytes", {"allocated": "make"}),
    "free_what_the_host_freed": ("double_free", "40 bytes", {}),
    "free_the_middle": ("invalid_free", "32 bytes into", {"allocated": "make"}),
    "free_a_static": ("invalid_free", "fallback", {}),
    "free_a_local": ("invalid_free", "on the stack", {}),
    "free_what_new_made": ("mismatched_free", "`new` is freed with `free`", {}),
    "delete_what_malloc_made": ("mismatched_free", "`malloc` is freed with `delete`",
                                {"allocated": "make"}),
    "delete_an_array": ("mismatched_free", "`new[]` is freed with `delete`", {}),
    "write_one_too_many": ("overflow", "just past the end of a block of 11", {"freed": "drop"}),
    "write_far_past_the_end": ("overflow", "just past the end of a block of 24", {}),
    "write_before_the_start": ("overflow", "1 byte before", {"freed": "drop"}),
    "write_past_a_kept_block": ("overflow", "1 byte past the end of a block of 20", {}),
    "write_after_free": ("use_after_free", "into a block of 200", {"allocated": "make"}),
    "write_to_what_the_host_freed": ("use_after_free", "a block of 200", {}),
    "copy_too_much": ("overflow", "is written just past the end of a block of 11",
                      {"allocated": "make"}),
    "copy_too_much_for_the_host": ("overflow", "just past the end of a block of 20", {}),
    "copy_after_free": ("use_after_free", "is written 4 bytes into a block of 24",
                        {"freed": "drop", "allocated": "make"}),
    "free_an_unset_pointer": ("uninitialised", "never set", {"allocated": "make"}),
    "use_a_destroyed_static": ("use_after_free", "::owner`", {}),
}
CRASHES = {
    "follow_a_freed_pointer": ("use_after_free", "after the free",
                               {"freed": "drop", "allocated": "make"}),
    "follow_an_unset_pointer": ("uninitialised", "never set", {"allocated": "make"}),
    "read_what_is_unmapped": ("use_after_free", "5000 bytes into",
                              {"freed": "drop", "allocated": "make"}),
}
MISUSE = {kind for kind, _, _ in (FAULTS | CRASHES).values()}
ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"]


def build(compile, bits=64, mended=False):
    return (compile("misuse/host.c", *FLAGS, bits=bits),
            compile("misuse/plugin.cpp", *FLAGS, *["-DMENDED"] * mended, shared=True, bits=bits,
                    name="mended.so" if mended else "faulty.so"))


def misuses(verdict):
    return [finding for finding in verdict.findings if finding["kind"] in MISUSE]


def assert_found(verdict, function):
    kind, words, places = (FAULTS | CRASHES)[function]
    assert len(misuses(verdict)) == 1, verdict.text
    [finding] = misuses(verdict)
    stacks = {each["label"]: functions(each["frames"]) for each in finding.get("stacks", [])}

    assert (finding["kind"], finding["severity"]) == (kind, "error")
    assert words in finding["message"] and words in verdict.text
    assert function in str([finding["stack"], stacks])
    for label, name in places.items():
        assert stacks[label][0].startswith(name)


@pytest.mark.parametrize("function", FAULTS | CRASHES)
def test_misuse_is_found_with_its_places(plugprof, compile, bits, function):
    status = SEGV if function in CRASHES else ERRORS

    assert_found(check(plugprof, *build(compile, bits), function, status=status), function)


def test_clean_twins_have_no_finding(plugprof, compile, bits):
    host, plugin = build(compile, bits, mended=True)
    names = [*FAULTS, *CRASHES, "store_too_much_for_the_host", "rely_on_every_contract"]
    script = " && ".join(f'"$0" "$1" {name}' for name in names)
    verdict = check(plugprof, "sh", "-c", script, host, plugin)

    assert verdict.findings == [] and verdict.plugin("mended.so")["loads"] == len(names)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_misuse_is_found_over_another_allocator(plugprof, compile, allocator):
    def run(program, function, status):
        return check(plugprof, "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {need_library(allocator)}" '
                     'exec "$@"', "sh", *program, function, status=status)

    for function in ("free_twice", "delete_an_array", "write_one_too_many", "write_after_free"):
        assert_found(run(build(compile), function, ERRORS), function)

    verdict = run(build(compile, mended=True), "rely_on_every_contract", None)
    assert verdict.findings == [] and verdict.json["host_status"] == 0


def test_cycle_finds_misuse_once_for_all_loads(plugprof, compile):
    finding = cycle(plugprof, "--call", "free_twice", build(compile)[1], status=ERRORS).only()

    assert (finding["kind"], finding["count"]) == ("double_free", 5)


@pytest.mark.parametrize("arguments", [["write_after_free", "latent"],
                                       ["let_the_host_indulge"]], ids=["alone", "under_the_plugin"])
def test_hosts_latent_faults_are_neither_provoked_nor_blamed(plugprof, shell, compile, bits,
                                                             arguments):
    command = [*build(compile, bits, mended=True), *arguments]
    shell.run(*command)

    assert check(plugprof, *command).findings == []


def test_hosts_own_double_free_still_ends_it(plugprof, compile):
    verdict = check(plugprof, *build(compile, mended=True), "free_twice", "free_twice",
                    status=ABORT)

    assert verdict.findings == [] and "double free" in verdict.text


def test_damage_that_has_no_known_writer_does_not_pass(plugprof, compile):
    verdict = check(plugprof, *build(compile), "store_too_much_for_the_host", status=INCOMPLETE)

    assert verdict.blind_spots == ["heap_damage"] and "lend" in verdict.text


@pytest.mark.parametrize("function", ["free_twice", "free_the_middle", "delete_an_array",
                                      "copy_too_much", "write_one_too_many"])
def test_suppression_that_memcheck_writes_applies(plugprof, shell, compile, tmp_path, function):
    command = [*build(compile), function]
    log = shell.run(need("valgrind"), "--gen-suppressions=all", *command).stderr
    (tmp_path / "all.supp").write_text("\n".join(re.findall(r"^{$.*?^}$", log, re.M | re.S)))

    assert check(plugprof, "--suppressions", "all.supp", *command).findings == []
    check(plugprof, "--suppressions", "all.supp", *command[:2], "write_after_free", status=ERRORS)


def test_block_of_a_pool_is_not_for_free(plugprof, compile):
    library = compile("misuse/pooled.c", *FLAGS, shared=True)
    finding = cycle(plugprof, "--alloc-function", "pool_take:1", "--call", "run", library,
                    status=ERRORS).only()

    assert finding["kind"] == "mismatched_free" and "48 bytes" in finding["message"]


def test_crash_of_softhsm_at_exit_is_not_hidden(plugprof, shell, compile, tmp_path):
    command = [compile("misuse/token_host.c"), need_library("../softhsm/libsofthsm2.so")]
    (tmp_path / "tokens").mkdir()
    (tmp_path / "hsm.conf").write_text(f"directories.tokendir = {tmp_path}/tokens\n")
    env = {"SOFTHSM2_CONF": tmp_path / "hsm.conf"}
    if shell.run(*command, env=env, status=None).returncode == 0:
        pytest.skip("this SoftHSM survives a call after its destructors")
    verdict = check(plugprof, *command, env=env, status=SEGV)

    assert "the destructor of the static" in verdict.of_kind("use_after_free")[0]["message"]


def plant(chance):
    """The body of a function with one misuse of `p`, a block of `size` bytes among others."""
    size = chance.choice([chance.randint(16, 120), chance.randint(121, 5000),
                          chance.randint(5001, 400_000)])
    word = chance.randrange(size // 8)
    length = chance.choice([chance.randint(1, 8), chance.randint(9, 200)])
    start = chance.randrange(size - 8)
    fault = chance.choice([
        "free(p); churn(); free(p);",
        "free(p); free(p);",
        f"free(p + {chance.randint(1, size - 1)});",
        f"free(p); p = realloc(p, {size * 2}); free(p);",
        f"for (int i = 0; i < {size + length}; i++) p[i] = 'A'; churn(); free(p);",
        f"memset(p, 0, {size + length}); churn(); free(p);",
        f"for (int i = 1; i <= {chance.randint(1, 4)}; i++) p[-i] = 'A'; free(p);",
        f"free(p); for (int i = 0; i < 8; i++) p[{chance.choice([0, start])} + i] = 'A';",
        f"((long **)p)[{word}] = &sink; free(p); sink = *((long **)p)[{word}];",
        f"sink = *((long **)p)[{word}]; free(p);",
        f"((void (**)(void))p)[{word}](); free(p);",
        f"free(((void **)p)[{word}]); free(p);",
    ])
    return f"churn(); char *p = malloc({size}), *q = malloc({size}); {fault} free(q); churn();"


@pytest.mark.parametrize("seed", range(int(os.environ.get("MISUSE_SEEDS", 1))))
def test_no_planted_misuse_passes(plugprof, shell, compile, tmp_path, bits, seed):
    chance = random.Random(f"{seed} {bits}")
    bodies = [plant(chance) for _ in range(24)]
    (tmp_path / "planted.c").write_text(
        "#include <stdlib.h>\n#include <string.h>\nstatic long sink;\n"
        "static void churn(void) { void *b[40];\n"
        "  for (int i = 0; i < 40; i++) b[i] = memset(malloc(i * i * 3 + 8), 7, i * i * 3 + 8);\n"
        "  for (int i = 0; i < 40; i++) free(b[i]); }\n"
        + "".join(f"void run{i}(void) {{ {body} }}\n" for i, body in enumerate(bodies)))
    host = compile("misuse/host.c", *FLAGS, bits=bits)
    plugin = compile(tmp_path / "planted.c", *FLAGS, shared=True, bits=bits)
    crashed = 0

    for number, body in enumerate(bodies):
        command = [host, plugin, f"run{number}"]
        crashes = shell.run(*command, status=None).returncode != 0
        verdict = check(plugprof, *command, status=None)
        crashed += crashes

        # A block from the kernel starts as zeros, which free() accepts.
        if crashes or "free(((void **)" not in body:
            assert verdict.status not in (0, INCOMPLETE), body
    assert crashed >= len(bodies) // 3


@pytest.mark.parametrize("function", ["call_null", "call_data"])
def test_call_through_a_bad_pointer_has_its_place(plugprof, compile, bits, function):
    plugin = compile("crashes/stray_call.c", shared=True, bits=bits)
    verdict = cycle(plugprof, "--call", function, plugin, status=SEGV)

    assert f"in {function} (stray_call.c:" in verdict.json["host_failure"]
