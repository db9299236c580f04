"""Samples a .NET program at 4,000 Hz while four threads throw and collect garbage."""

import argparse
import shutil
import tempfile
from pathlib import Path

import pytest

from support import tree
from support.running import TIMEOUT, Plugprof, Shell
from support.runtimes import need_dotnet

BLOCK_BYTES = 7777  # As in Program.cs.


def build(shell: Shell, dotnet: Path) -> None:
    folder = shell.folder
    shutil.copytree(Path(__file__).with_suffix(""), folder / "project")
    # The project's folder doubles as an empty package source, so the build stays offline.
    shell.run(dotnet, "build", "project", "-c", "Release", "-o", "out", "--source",
              folder / "project", "--disable-build-servers",
              env={"DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": 1})


def check(shell: Shell, dotnet: Path, sampler: str, seconds: int) -> None:
    recording = Plugprof(tree.PROGRAM, shell).record(
        dotnet, "out/storm.dll", seconds, options=["-F", "4000", "--sampler", sampler],
        timeout=seconds + TIMEOUT)

    rounds, collections = map(int, recording.stdout.split())
    cpu = recording.folded().through("Storm.*")
    whole = cpu.through("start_thread", "Storm.Work").total + cpu.through("Storm.Main").total
    counted = recording.folded("alloc_space").through("Storm.AllocateNatively").total
    print(f"dotnet_storm, {sampler}: {rounds} throws and {collections} collections in {seconds} s, "
          f"unharmed; {whole} of {cpu.total} managed samples reach their root")
    assert whole >= 0.95 * cpu.total > 0, cpu.without("Storm.Work")
    assert counted >= rounds * BLOCK_BYTES, "native allocations lost their managed caller"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory(prefix="plugprof-storm-") as folder:
        try:
            shell, dotnet = Shell(Path(folder)), need_dotnet()
            build(shell, dotnet)
            for sampler in ("auto", "timer"):
                check(shell, dotnet, sampler, (seconds + 1) // 2)
        except pytest.skip.Exception as reason:
            print(f"dotnet_storm: skipped: {reason}")


if __name__ == "__main__":
    main()
