"""Finds the managed runtimes, and old releases of glibc."""

import os
import platform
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


def need_old_glibc(version):
    """The folder of that glibc's libraries. It installs conda-forge's sysroot into the cache."""
    prefix = CACHE / f"glibc-{version}"
    folder = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
    with build_lock(f"glibc-{version}"):
        if not folder.exists():
            if not shutil.which("micromamba") or platform.machine() != "x86_64":
                pytest.skip(f"installing glibc {version} takes micromamba, on x86-64")
            run_tool("micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
                     "--channel", "conda-forge", f"sysroot_linux-64={version}")
    return folder


def need_python_with_trampolines(shell):
    """The path of a CPython that names its functions for profilers: 3.12 or later."""
    for minor in range(12, 20):
        if program := shutil.which(f"python3.{minor}"):
            if shell.run(program, "-c", "import ctypes", status=None).returncode == 0:
                return program
    pytest.skip("there is no python3.12 or later on PATH")
