"""Runs a suite natively and under plugprof, and compares its results test by test."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.programs import need_perf, need_timers
from support.running import NOBODY, Shell

WAYS = ("perf", "timer", "check")
STATUSES_OF_VERDICTS = (23, 24)  # The suites leak, and kill processes before their verdict.
TIMEOUT = 1200


def pytest_addoption(parser):
    parser.addoption("--under", action="append", choices=WAYS,
                     help="compare only this way of running with the native one; repeatable")


@pytest.fixture
def compare(request, prefix, compile, tmp_path):
    """`compare(command, read_results)` returns the native results.

    `read_results(folder, output)` gives a dictionary of tests and their outcomes. All runs go on at
    the same time, each in its own folder, so that they meet the same load."""
    ways = request.config.getoption("under") or WAYS
    if "perf" in ways:
        need_perf()
    if "timer" in ways:
        need_timers()
    program = prefix / "bin/plugprof"
    record = [program, "record", "-o", "run.plugprof", "--"]
    launchers = {"native": [], "perf": record, "check": [program, "check", "--"],
                 "timer": [compile("sampling/deny.c"), "perf", *record]}

    def run(way, command, read_results, user):
        shell = Shell(tmp_path / way, user)
        shell.folder.mkdir()
        if user:
            os.chown(shell.folder, user, user)
        with open(shell.folder / "output", "w+", errors="replace") as output:
            status = shell.run(*launchers[way], *command, stdout=output, stderr=output,
                               status=None, timeout=TIMEOUT).returncode
            output.seek(0)
            results = read_results(shell.folder, output.read())
        if way in ("perf", "timer"):
            report = json.loads(shell.run(program, "report", "--json", "run.plugprof").stdout)
            assert report["recordings"][0]["sampler"] == way
        is_verdict = way == "check" and status in STATUSES_OF_VERDICTS
        return results | {"exit status": 0 if is_verdict else status}

    def compare(command, read_results, unprivileged=False):
        user = NOBODY if unprivileged and os.geteuid() == 0 else None
        with ThreadPoolExecutor(len(launchers)) as pool:
            native, *others = pool.map(lambda way: run(way, command, read_results, user),
                                       ["native", *ways])
        differences = [f"{test}: {native.get(test)} natively, {results.get(test)} under {way}"
                       for way, results in zip(ways, others) for test in sorted(native | results)
                       if native.get(test) != results.get(test)]
        if differences:
            pytest.fail("\n".join([*differences[:40], f"See {tmp_path}/*/output"]), pytrace=False)
        return native

    return compare
