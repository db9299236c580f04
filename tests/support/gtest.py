"""Makes each case of the GTest programs in tests/unit a pytest test."""

import os
import subprocess

import pytest

from .running import TIMEOUT
from .tree import BUILD, TESTS, build_lock, run_tool


class GTestFile(pytest.File):
    def collect(self):
        target = f"tests/{self.path.stem}"
        with build_lock("meson"):
            run_tool("ninja", "-C", BUILD, target)
        for line in run_tool(BUILD / target, "-l").splitlines():
            name = line.removeprefix("# ")
            if name.startswith("/"):
                yield GTestCase.from_parent(self, name=name)


class GTestCase(pytest.Item):
    def runtest(self):
        folders = {"G_TEST_SRCDIR": str(TESTS), "G_TEST_BUILDDIR": str(BUILD / "tests")}
        result = subprocess.run(
            [BUILD / "tests" / self.path.stem, "-p", self.name], timeout=TIMEOUT,
            env=os.environ | folders | {"DEBUGINFOD_URLS": ""}, encoding="utf-8",
            errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if result.returncode != 0:
            pytest.fail(f"exit status {result.returncode}\n{result.stdout}", pytrace=False)
        if "# SKIP" in result.stdout:
            pytest.skip(result.stdout.split("# SKIP")[1].splitlines()[0].strip())

    def reportinfo(self):
        return self.path, 0, self.name
