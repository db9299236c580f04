"""Records random hosts, and checks that each ran as it does natively and was counted exactly."""

import argparse
import random
import signal
import struct
import sys
import tempfile
from pathlib import Path
from typing import Callable

import pytest

from support import tree
from support.programs import can_link_32bit, compile_program
from support.running import Plugprof, Shell

ACCOUNTS = ("host", "child", "alpha", "omega")  # As in ledger.h.
ACCOUNT = struct.Struct("<QQ")
SOURCES = Path(__file__).resolve().parent
SAMPLERS = (["--sampler", "auto"], ["--sampler", "timer"], ["--sampler", "timer", "--wall"])
# Binding a function at its first call would take more stack than some of the handlers have.
BIND_NOW = "-Wl,-z,now"


def of_accounts(stacks):
    """The loader, too, has a function whose name ends in _allocate."""
    return stacks.where(lambda stack: stack[-1].removesuffix("_allocate") in ACCOUNTS)


def build(folder: Path, bits: int) -> Plugprof:
    compile_program(folder, SOURCES / "random_host.c", BIND_NOW, bits=bits, name="host")
    for name in ("alpha", "omega"):
        compile_program(folder, SOURCES / "random_plugin.c", f"-DALLOCATE={name}_allocate",
                        shared=True, bits=bits, name=f"{name}.so")
    return Plugprof(tree.PROGRAM, Shell(folder))


def check_one(plugprof: Plugprof, seed: int) -> int:
    """Returns the number of allocations that it checked."""
    ledger = plugprof.shell.folder / "ledger"
    is_killed = seed % 4 == 0
    restart = f"'{plugprof.program}' control $PPID stop && '{plugprof.program}' control $PPID start"

    ledger.write_bytes(bytes(ACCOUNT.size * len(ACCOUNTS)))
    native = plugprof.shell.run("./host", ledger, seed, status=None)
    assert native.returncode in (0, signal.SIGALRM, -signal.SIGKILL), f"natively: {native}"
    ledger.write_bytes(bytes(ACCOUNT.size * len(ACCOUNTS)))
    recording = plugprof.record("./host", ledger, seed, env={"RESTART": f"({restart}) >&2"},
                                options=random.Random(seed).choice(SAMPLERS),
                                status=128 + signal.SIGKILL if is_killed else native.returncode)

    assert recording.stdout == native.stdout, f"{recording.stdout!r} is not {native.stdout!r}"
    heap = of_accounts(recording.folded("alloc_objects"))
    for name, (begun, finished) in zip(ACCOUNTS, ACCOUNT.iter_unpack(ledger.read_bytes())):
        counted = heap.leaf(f"{name}_allocate").total
        assert finished <= counted <= begun, (
            f"{name} made {finished} to {begun} allocations, and {counted} were counted\n"
            f"{recording.stderr}")
    # Nothing marks the root of a fiber, so it is enough to reach the function that it starts with.
    cut = heap.through("[truncated]").without("allocate_and_spin")
    assert cut.total == 0, f"stacks were cut: {cut}"
    if not is_killed:
        live = of_accounts(recording.folded("inuse_objects")).without("child_allocate")
        assert live.total == 0, f"freed blocks are shown as live: {live}"
    recording.path.unlink()
    return heap.total


def run_seeds(description: str, subject: str, build: Callable[[Path, int], Plugprof],
              check_one: Callable[[Plugprof, int], int]) -> int:
    """Checks one host for each seed that the command line asks for, and gives the exit status."""
    parser = argparse.ArgumentParser(prog="./dev stress", description=description)
    parser.add_argument("runs", type=int, nargs="?", default=100)
    parser.add_argument("seed", type=int, nargs="?", default=random.randrange(10**9),
                        help="the first run's seed; each further run adds one (random)")
    options = parser.parse_args()
    allocations = failures = 0

    with tempfile.TemporaryDirectory(prefix="plugprof-stress-") as folder:
        wide = build(Path(folder, "64"), 64)
        narrow = build(Path(folder, "32"), 32) if can_link_32bit() else wide
        for seed in range(options.seed, options.seed + options.runs):
            try:
                allocations += check_one(narrow if seed % 3 == 0 else wide, seed)
            except (AssertionError, pytest.fail.Exception) as failure:
                failures += 1
                print(f"FAILED: ./dev stress 1 {seed}\n{failure}", flush=True)
    print(f"{options.runs} {subject} from seed {options.seed}, {allocations:,} allocations: "
          f"{failures} harmed or miscounted")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(run_seeds(__doc__, "random hosts", build, check_one))
