"""Runs commands in interleaved rounds, and prints figures with their spread."""

import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence, Union

from support import tree
from support.programs import Collection
from support.running import Plugprof, Recording, Shell

Command = Sequence[object]
TIMEOUT = 1800


class Figure:
    """A value for each round. Arithmetic pairs the rounds, which cancels drift in the machine."""

    def __init__(self, values: Sequence[float]) -> None:
        self.values = list(values)

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def _combine(self, other: Union["Figure", float],
                 operation: Callable[[float, float], float]) -> "Figure":
        others = other.values if isinstance(other, Figure) else [other] * len(self.values)
        return Figure(list(map(operation, self.values, others)))

    def __add__(self, other: float) -> "Figure":
        return self._combine(other, lambda a, b: a + b)

    def __sub__(self, other: Union["Figure", float]) -> "Figure":
        return self._combine(other, lambda a, b: a - b)

    def __mul__(self, other: float) -> "Figure":
        return self._combine(other, lambda a, b: a * b)

    def __truediv__(self, other: Union["Figure", float]) -> "Figure":
        return self._combine(other, lambda a, b: a / b)


@dataclass
class Cost:
    """What a command and all its descendants took."""
    wall: Figure  # seconds
    cpu: Figure  # seconds
    memory: Figure  # MiB, of the largest process


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Bench:
    def __init__(self, folder: Path, rounds: int, slow_peers: bool = False) -> None:
        self.folder = folder
        self.rounds = rounds
        self.slow_peers = slow_peers
        self.missed = 0
        os.mkfifo(folder / "gate")
        self.shell = Shell(folder)
        self.plugprof = Plugprof(tree.PROGRAM, self.shell)
        self.specimen = Collection("specimens", folder)
        self.workload = Collection("workloads", folder)

    def recording(self, name: str = "run") -> Recording:
        return self.plugprof.open(f"{name}.plugprof")

    def record(self, *arguments: object, name: str = "run") -> Command:
        return [tree.PROGRAM, "record", "-o", self.recording(name).path, *arguments]

    def compare(self, commands: dict[str, Command], once: Sequence[str] = (),
                statuses: Sequence[int] = (0,)) -> dict[str, Cost]:
        """Runs each command in every round; those named in `once` are too slow for that."""
        usages: dict[str, list[list[float]]] = {name: [] for name in commands}
        for number in range(self.rounds):
            # Every other round goes backwards, so that no command always follows the same one.
            for name in list(commands)[::-1 if number % 2 else 1]:
                if number == 0 or name not in once:
                    usages[name].append(self._measure(commands[name], statuses))
        return {name: Cost(*map(Figure, zip(*usage))) for name, usage in usages.items()}

    def _measure(self, command: Command, statuses: Sequence[int]) -> list[float]:
        result = self.shell.run(self.workload("rusage"), "usage", *command, status=None,
                                timeout=TIMEOUT)
        assert result.returncode in statuses, f"{result.args} failed:\n{result.stderr}"
        return self._usage("usage")

    def _usage(self, name: str) -> list[float]:
        wall, cpu, kib = map(float, (self.folder / name).read_text().split())
        return [wall, cpu, kib / 1024]

    def added_percent(self, tool: Command, command: Command, host_only: bool = False,
                      against: Command = ()) -> Figure:
        """The CPU time that `tool` adds, for differences smaller than the machine's own drift.

        A native run and a profiled one share one CPU at the same time, so that both meet the same
        machine. The profiler itself is free to use any. With `against`, the other run is
        under that tool, and only its host counts."""
        usage = self.workload("rusage")
        pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
        gates: list[Command] = [[], []]
        if host_only:
            # The hosts start together. One whose tool is slow to start would run alone at the end.
            gates = [["sh", "-c", f': {side} gate && exec "$@"', "sh"] for side in "<>"]
            measured = [*tool, *gates[0], usage, "measured", *pinned, *command]
        elif tool[0] == "env":  # a preload, whose timer would kill taskset
            measured = [usage, "measured", *pinned, *tool, *command]
        else:
            measured = [usage, "measured", *tool, *pinned, *command]
        percents = []
        for _ in range(self.rounds):
            other = [*against, *gates[1], usage, "native", *pinned, *command]
            for process in [self.shell.start(*words, stdout=subprocess.DEVNULL)
                            for words in (measured, other)]:
                process.finish(timeout=TIMEOUT)
            percents.append(100 * (self._usage("measured")[1] / self._usage("native")[1] - 1))
        return Figure(percents)

    def own_memory(self, command: Command) -> Figure:
        """The peak resident MiB of the command's own process, without its children."""
        process = self.shell.start(*command)
        kib = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            kib = int(status.split()[0]) if status else kib
            time.sleep(0.002)
        process.finish()
        return Figure([kib / 1024])

    def show(self, label: str, figure: Union[Figure, float], unit: str,
             at_most: Optional[float] = None, at_least: Optional[float] = None) -> None:
        figure = figure if isinstance(figure, Figure) else Figure([figure])
        spread = (f"({_number(min(figure.values))} to {_number(max(figure.values))})"
                  if len(figure.values) > 1 else "")
        goal = ""
        if at_most is not None:
            goal = self._verdict(figure.median <= at_most, f"at most {_number(at_most)}")
        elif at_least is not None:
            goal = self._verdict(figure.median >= at_least, f"at least {_number(at_least)}")
        print(f"  {label:<46}{_number(figure.median):>8} {unit:<4}{spread:<20}{goal}".rstrip(),
              flush=True)

    def _verdict(self, is_met: bool, goal: str) -> str:
        self.missed += not is_met
        return f"{'ok' if is_met else 'MISSED'}: {goal}"
