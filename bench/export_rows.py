"""Exports a recording with very many stacks, and one with ten times as many, and opens the page."""

import random
import shutil
from pathlib import Path

from harness import TIMEOUT, Bench, Figure
from support import tree
from support.synthetic import Synthetic

STACKS = 100_000
FUNCTIONS = 5000
DEEPEST = 40
SLICES = 100
GOAL_SECONDS = 2
LINEAR = 12  # Times as much at ten times the size; a larger tree fits the caches less well.


def write_recording(path: Path, count: int) -> None:
    """Distinct stacks, about 30 deep. Each ends in 1 to 5 calls that no earlier one has."""
    choose = random.Random(1)
    made = Synthetic()
    made.module("/plugins/big.so")
    frames = [made.frame(f"{'big.so' if number % 2 else 'host'}:function_{number}@file.c:{number}")
              for number in range(FUNCTIONS)]
    forks = [(made.stack("host:main;" * 15 + "big.so:run"), 16)]
    taken = set()
    for number in range(count):
        if number % (count // SLICES) == 0:
            made.slice()
        stack, depth = choose.choice(forks)
        for _ in range(choose.randint(1, 5)):
            while (stack, frame := choose.choice(frames)) in taken:
                pass
            taken.add((stack, frame))
            stack, depth = made.push(stack, frame), depth + 1
            if depth < DEEPEST - 5:
                forks.append((stack, depth))
        made.cpu(stack, choose.randint(1, 9))
        made.heap(stack, choose.randint(1, 99), 64, "big.so", live=1)
    made.save(path)


def measure(bench: Bench, count: int) -> dict[str, tuple[Figure, Figure]]:
    """The seconds and MiB of each job."""
    recording = bench.folder / "big.plugprof"
    write_recording(recording, count)
    commands = {f"export -f {name}": [tree.PROGRAM, "export", "-f", name, "-o", name, recording]
                for name in ("folded", "pprof", "speedscope")}
    commands["export -f html"] = [tree.PROGRAM, "export", "-f", "html", recording]
    commands["report"] = [tree.PROGRAM, "report", recording]
    costs = {name: (cost.wall, cost.memory) for name, cost in bench.compare(commands).items()}

    lines = bench.shell.run("node", Path(__file__).with_name("open-page.js"), "big.html",
                            bench.rounds, env={"CHROMIUM": shutil.which("chromium")},
                            timeout=TIMEOUT).stdout
    opened, inverted, memory = map(Figure, zip(*(map(float, line.split())
                                                 for line in lines.splitlines())))
    return costs | {"opening the page": (opened, memory), "inverting it": (inverted, memory)}


def row_export(bench: Bench) -> None:
    """exporting and opening a recording with very many stacks"""
    small = measure(bench, STACKS)
    large = measure(bench, 10 * STACKS)
    for name, (seconds, memory) in small.items():
        bench.show(f"{name}, {STACKS:,} stacks", seconds, "s", at_most=GOAL_SECONDS)
        bench.show("  memory", memory, "MiB")
        bench.show("  time at ten times the size", large[name][0] / seconds.median, "x", LINEAR)
        bench.show("  memory at ten times the size", large[name][1] / memory.median, "x", LINEAR)
