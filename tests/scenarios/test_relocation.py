"""Probes on every function of large libraries, judged by objdump's reading of both codes."""

import platform
import re
from pathlib import Path

import pytest

from support.programs import need, need_32bit, need_library
from support.tree import BUILD, build_lock, run_tool

JUMP_SIZE, STUB_SIZE, STUB_PREAMBLE = 5, 64, 3
LINE = re.compile(r"^ *([0-9a-f]+):\t(.*)$", re.M)
BRANCH = re.compile(r"(?:j\w+|call|loop\w*) ([0-9a-f]+)$")

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86 code")


def disassemble(*arguments):
    """The instructions by address."""
    text = run_tool(need("objdump"), "--no-show-raw-insn", "-z", *arguments)
    return {int(address, 16): instruction for address, instruction in LINE.findall(text)}


def meaning(instruction):
    """The instruction with its targets as absolute addresses, wherever it stands."""
    instruction = re.sub(r" <.*>|\bbnd |0x", "", instruction)
    instruction = re.sub(r"-?\w+\(%rip\)(.*?) *# (\w+)", r"(\2)\1", instruction)
    return " ".join(instruction.split())


def expected_stub(code, start):
    """What must follow a stub's preamble, and the address of the first instruction that stays."""
    moved = []
    for address in range(start, start + 32):
        if address not in code:
            continue
        if address >= start + JUMP_SIZE:
            return moved + [f"jmp {address:x}"], address
        instruction = meaning(code[address])
        if "call" in instruction.split():
            return moved + ["push", instruction.replace("call", "jmp")], start + JUMP_SIZE
        moved.append(instruction)
        if re.match(r"(repz |notrack )?(ret|jmp|ud2|hlt)", instruction):
            return moved, start + JUMP_SIZE


@pytest.mark.parametrize("name, bits", [
    ("libc.so.6", 64), ("libstdc++.so.6", 64), ("libsqlite3.so.0", 64), ("libglib-2.0.so.0", 64),
    ("libc.so.6", 32), ("libstdc++.so.6", 32)])
def test_stub_does_what_the_replaced_instructions_did(shell, name, bits):
    if bits == 32:
        need_32bit()
    library = (need_library(name) if bits == 64 else
               Path(run_tool("g++", "-m32", f"-print-file-name={name}").strip()))
    with build_lock("meson"):
        run_tool("ninja", "-C", BUILD, "tests/write_stubs")
    base, *rows = shell.run(BUILD / "tests/write_stubs", library, "stubs").stdout.splitlines()
    patched = [int(row.split()[0], 16) for row in rows if row.endswith(" 1")]
    code = disassemble("-d", library)
    stubs = disassemble("-D", "-bbinary", "-mi386:x86-64" if bits == 64 else "-mi386",
                        f"--adjust-vma=0x{base}", shell.folder / "stubs")
    targets = {int(branch[1], 16) for text in code.values()
               if text[0] in "jcl" and (branch := BRANCH.match(meaning(text)))}

    assert len(patched) > 0.9 * len(rows) > 1000
    for number, start in enumerate(patched):
        first = int(base, 16) + number * STUB_SIZE
        stub = [meaning(stubs[address]) for address in range(first, first + STUB_SIZE)
                if stubs.get(address, "int3") != "int3"][STUB_PREAMBLE:]
        expected, end = expected_stub(code, start)
        if "push" in expected:  # of the return address, from the stub's data
            stub[-2] = stub[-2].split()[0]
        assert stub == expected, f"{start:x}"
        assert targets.isdisjoint(range(start + 1, end)), f"a branch lands inside {start:x}"
