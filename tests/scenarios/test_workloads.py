"""Heavy loads and real programs."""

import re

import pytest

from support.programs import need


def test_allocation_count_matches_the_programs_own(plugprof, workload):
    recording = plugprof.record(workload("alloc_storm"), 2, 1000000)
    count, size = map(int, re.match(r"allocations=(\d+) bytes=(\d+)", recording.stdout).groups())

    objects = recording.folded("alloc_objects").leaf("storm_leaf")
    assert objects.total == objects.through("storm_root").total == count == 2000000
    assert len(objects.stacks) == 256
    assert recording.folded("alloc_space").leaf("storm_leaf").total == size
    assert recording.folded("inuse_objects").leaf("storm_leaf").total == 0


def test_deep_samples_reach_their_root(any_user, workload):
    samples = any_user.record(workload("deep_cpu")).folded()

    assert samples.total > 200
    assert samples.through("deep_root").total >= 0.99 * samples.total


def test_sqlite_allocations_match_memchecks(plugprof, shell, workload):
    sqlite = [need("sqlite3"), ":memory:"]
    script = workload("orders.sql").read_text().replace("100000", "5000")
    memcheck = shell.run(need("valgrind"), "--undef-value-errors=no", *sqlite, input=script)
    expected = int(re.search(r"([\d,]+) allocs", memcheck.stderr)[1].replace(",", ""))

    recording = plugprof.record(*sqlite, input=script)

    assert recording.stdout == memcheck.stdout
    assert recording.folded("alloc_objects").total == pytest.approx(expected, rel=0.01)
    samples = recording.folded()
    assert samples.through("sqlite3_step").total > samples.total / 2


def test_clang_makes_the_same_object(plugprof, shell, workload, tmp_path):
    command = [need("clang++"), "-std=c++17", "-O1", "-c", workload("compile_me.cpp"), "-o"]
    shell.run(*command, "native.o")

    recording = plugprof.record(*command, "profiled.o")

    assert (tmp_path / "profiled.o").read_bytes() == (tmp_path / "native.o").read_bytes()
    samples = recording.folded()
    assert samples.through("clang::ParseAST*").total > samples.total / 2
    assert "llvm::" in recording.report()


def test_python_extension_is_a_plugin(plugprof):
    program = "import bz2; print(len(bz2.compress(bytes(range(256)) * 4000, 9)))"
    command = ["/usr/bin/python3", "-c", program]

    recording = plugprof.record(*command)

    assert recording.stdout == plugprof.shell.run(*command).stdout
    assert "_bz2" in recording.report()
    samples = recording.folded("samples", "--plugin", "_bz2*")
    assert samples.through("BZ2_bzCompress").total > samples.total / 2
    # bzip2's manual gives a compressor's memory as 400k + 8 x the block size of 900k.
    heap = recording.folded("alloc_space", "--plugin", "_bz2*")
    assert heap.through("BZ2_bzCompressInit").total == pytest.approx(7_600_000, rel=0.02)
