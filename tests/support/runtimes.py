"""Finds the managed runtimes, and old releases of glibc."""

import os
import platform
import shutil
from pathlib import Path

import pytest

from .tree import build_lock, run_tool

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plugprof"


def installed(name, package, content, for_windows=False):
    """The path of `content` in a package of conda-forge, which it installs into the cache."""
    prefix = CACHE / name
    with build_lock(name):
        if not (prefix / content).exists():
            if not shutil.which("micromamba") or platform.machine() != "x86_64":
                pytest.skip(f"installing {package} takes micromamba, on x86-64")
            run_tool("env", "CONDA_OVERRIDE_WIN=10", "micromamba", "create", "--quiet", "--yes",
                     "--prefix", prefix, "--platform", "win-64" if for_windows else "linux-64",
                     "--channel", "conda-forge", *package.split())
    return prefix / content


def need_dotnet():
    """The path of `dotnet`."""
    return Path(shutil.which("dotnet") or installed("dotnet", "dotnet-sdk", "lib/dotnet/dotnet"))


def need_old_glibc(version):
    """The folder of that glibc's libraries."""
    return installed(f"glibc-{version}", f"sysroot_linux-64={version}",
                     "x86_64-conda-linux-gnu/sysroot/lib64")


def need_free_threaded_python():
    return installed("python-3.14t", "python-freethreading=3.14", "bin/python3.14t")


def need_python_with_trampolines():
    """The path of a CPython that names its functions for profilers, as those since 3.12 do."""
    return installed("python-3.13", "python=3.13", "bin/python3.13")
