"""The command lines of the workloads, and of the tools that plugprof is compared with."""

from pathlib import Path

from harness import Bench, Command
from support.programs import compile_program

HEAPTRACK = ["heaptrack", "-o", "heaptrack"]
GPERFTOOLS_HEAP = ["env", "LD_PRELOAD=libtcmalloc.so.4", "HEAPPROFILE=gperftools"]
GPERFTOOLS_CPU = ["env", "LD_PRELOAD=libprofiler.so.0", "CPUPROFILE=gperftools.cpu",
                  "CPUPROFILE_FREQUENCY=999"]
MEMCHECK = ["valgrind", "--leak-check=full", "--keep-debuginfo=yes"]
PERF = ["perf", "record", "--no-buildid-cache", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "999",
        "--call-graph", "dwarf,65528", "--user-callchains"]
STORM_ALLOCATIONS = 3_200_000


def built(bench: Bench, source: str, *flags: str, shared: bool = False) -> Path:
    """Compiles a program of this folder."""
    return compile_program(bench.folder, Path(__file__).resolve().with_name(source), *flags,
                           shared=shared)


def storm(bench: Bench, threads: int, allocations: int = STORM_ALLOCATIONS) -> Command:
    return [bench.workload("alloc_storm"), threads, allocations // threads]


def sqlite(bench: Bench) -> Command:
    return ["sqlite3", ":memory:", f".read {bench.workload('orders.sql')}"]


def clang(bench: Bench) -> Command:
    return ["clang++", "-std=c++17", "-O2", "-c", bench.workload("compile_me.cpp"), "-o", "out.o"]
