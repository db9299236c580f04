"""Finds the managed runtimes."""

import os
import shutil
from pathlib import Path

import pytest

from .tree import build_lock, run_tool

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plugprof"


def need_dotnet():
    """The path of `dotnet`. Without one on PATH, it installs conda-forge's SDK into the cache."""
    if found := shutil.which("dotnet"):
        return Path(found)
    prefix = CACHE / "dotnet"
    program = prefix / "lib/dotnet/dotnet"
    with build_lock("dotnet"):
        if not program.exists():
            if not shutil.which("micromamba"):
                pytest.skip("there is no dotnet on PATH, and no micromamba to install it with")
            run_tool("micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
                     "--channel", "conda-forge", "dotnet-sdk")
    return program


def need_python_with_trampolines(shell):
    """The path of a CPython that names its functions for profilers: 3.12 or later."""
    for minor in range(12, 20):
        if program := shutil.which(f"python3.{minor}"):
            if shell.run(program, "-c", "import ctypes", status=None).returncode == 0:
                return program
    pytest.skip("there is no python3.12 or later on PATH")
