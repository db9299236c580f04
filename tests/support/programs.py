"""Builds the programs that the tests profile."""

import ctypes
import functools
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .compiled import compile_once
from .tree import BUILD, TESTS, build_lock, run_tool


@functools.cache
def can_link_32bit():
    return subprocess.run(["gcc", "-m32", "-xc", "-", "-o", "/dev/null"], capture_output=True,
                          input=b"#include <errno.h>\nint main(void){return errno;}"
                          ).returncode == 0


def need_32bit():
    if not can_link_32bit():
        pytest.skip("gcc cannot link 32-bit programs; install gcc-multilib")


def kernel_setting(name):
    """0 if the kernel has no such setting."""
    path = Path("/proc/sys/kernel", name)
    return int(path.read_text()) if path.exists() else 0


def need_perf():
    if os.geteuid() and kernel_setting("perf_event_paranoid") > 2:
        pytest.skip("this user is denied perf events")


def need_timers():
    oldest = (5, 16) if platform.machine() == "aarch64" else (5, 9)
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < oldest:
        pytest.skip("this kernel's CPU timers interrupt system calls")


def need_ptrace(of_strangers=False):
    if os.geteuid() and kernel_setting("yama/ptrace_scope") > (0 if of_strangers else 1):
        pytest.skip("Yama denies this user ptrace")


def need(program):
    """The path of `program`; skips the test if it is not installed."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def need_library(name):
    """The path of a 64-bit system library; skips the test if it is not installed."""
    path = Path(run_tool("gcc", f"-print-file-name={name}").strip())
    if not path.is_absolute():
        pytest.skip(f"{name} is not installed")
    return path.parent.resolve() / name


def need_namespaces(shell):
    """The words that run a command as root of a mount namespace of its own."""
    words = ["unshare", "--map-root-user", "--mount"]
    if shell.run(*words, "true", status=None).returncode != 0:
        pytest.skip("this user may not make user and mount namespaces")
    return words


class Collection:
    """tests/specimens or tests/workloads. Calling it with a name gives that thing's path.

    Each is built once, in the build folder, and copied to `public`, where any user can reach it.
    """

    def __init__(self, name, public):
        self.sources = TESTS / name
        self.built = BUILD / "tests" / name
        self.public = public / name
        self.public.mkdir(exist_ok=True)

    def __call__(self, name, *make_variables):
        copy = self.public / name
        if not copy.exists():
            original = self.sources / name
            if not original.is_file():
                original = self._build(name, make_variables)
            run_tool("cp", "-r", original, copy)
        return copy

    def _build(self, name, make_variables):
        if name.endswith("32"):
            need_32bit()
        with build_lock(f"{self.sources.name}-{name}"):
            run_tool("make", "-C", self.sources, f"O={self.built}", "CC=gcc", "CXX=g++",
                     *make_variables, f"only-{name}")
        return self.built / name


def compile_program(folder, source, *flags, shared=False, bits=64, name=None, compiler=None):
    """Compiles tests/programs/`source` (or an absolute path) into `folder`.

    The result is named after the source, with ".so" if `shared`, unless `name` says otherwise.
    It is optimised, has debug information and no frame pointers, and makes no tail calls; `flags`
    come last and can undo that. "specimen.h" and "work.h" are on the include path.
    """
    source = TESTS / "programs" / source
    is_c = source.suffix in (".c", ".S")
    if bits == 32:
        need_32bit()
    output = Path(folder) / (name or source.stem + ("32" if bits == 32 else "")
                             + (".so" if shared else ""))
    output.parent.mkdir(parents=True, exist_ok=True)
    compiler = need(compiler) if compiler else "gcc" if is_c else "g++"
    command = (compiler, "-std=gnu11" if is_c else "-std=gnu++17",
               *(["-m32"] if bits == 32 else []),
               "-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls",
               "-Wall", "-Wextra", *(["-D_GNU_SOURCE="] if is_c else []), "-D_FILE_OFFSET_BITS=64",
               "-pthread", f"-I{TESTS / 'specimens'}", f"-I{TESTS / 'programs'}",
               *(["-shared", "-fPIC"] if shared else []), source, *flags, "-ldl", "-lrt",
               "-lutil")
    make = functools.partial(run_tool, *command, "-o", output)
    # Other files could change.
    if source.is_relative_to(TESTS) and not any("/" in str(flag) for flag in flags):
        compile_once(command, [output], make)
    else:
        make()
    return output


def need_userfaultfd():
    number = {"x86_64": 323, "aarch64": 282}[os.uname().machine]
    descriptor = ctypes.CDLL(None).syscall(number, os.O_CLOEXEC | 1)  # for user mode only
    if descriptor >= 0:
        os.close(descriptor)
    if descriptor < 0 or tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 18):
        pytest.skip("--guard needs userfaultfd and Linux 5.18")
