"""Builds Windows programs, and gives them a Wine to run in."""

import contextlib
import fcntl
import filecmp
import functools
import json
import os
import platform
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from .compiled import compile_once
from .programs import need
from .running import TIMEOUT
from .runtimes import CACHE, installed
from .tree import TESTS, build_lock, run_tool

TARGET = "x86_64-w64-mingw32"
# Without these overrides, a new prefix offers to download Mono and Gecko.
QUIET = {"WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=", "WINEDEBUG": "-all"}


def need_mingw():
    if not shutil.which(f"{TARGET}-g++"):
        pytest.skip("MinGW is not installed; install g++-mingw-w64-x86-64-win32")


def need_newer_wine():
    """The folder of the programs of a newer Wine than Debian 12's."""
    programs = CACHE / "wine-trixie/bin"
    return programs if programs.exists() else pytest.skip("./dev sweep unpacks the newer Wine")


def need_windows_python():
    """MSVC built it, and its PDBs are there."""
    python = installed("windows-python-3.14", "python=3.14", "python.exe", for_windows=True)
    # The installer takes them for text, and spoils them by writing its folder into them.
    record, = python.parent.glob("conda-meta/python-3*.json")
    with build_lock("windows-python-3.14"):
        for pdb in Path(json.loads(record.read_text())["extracted_package_dir"]).glob("*.pdb"):
            if not filecmp.cmp(pdb, python.parent / pdb.name):
                shutil.copy2(pdb, python.parent)
    return python


def need_windows_node():
    return installed("windows-nodejs-22", "nodejs=22", "node.exe", for_windows=True)


def _clear_dll_flag_if_il_only(path):
    """Wine would hand such an assembly to mscoree, which is turned off."""
    image = bytearray(path.read_bytes())
    [header] = struct.unpack_from("<I", image, 0x3c)
    [machine] = struct.unpack_from("<H", image, header + 4)
    if machine == 0x14c:  # any processor
        image[header + 23] &= ~0x20
        path.unlink()  # it is a link to the package's own file
        path.write_bytes(image)


def need_windows_dotnet():
    dotnet = installed("windows-dotnet-runtime-10", "dotnet-runtime=10", "dotnet/dotnet.exe",
                       for_windows=True)
    with build_lock("windows-dotnet"):
        if not (mark := dotnet.with_name("prepared")).exists():
            for assembly in dotnet.parent.glob("shared/*/*/*.dll"):
                _clear_dll_flag_if_il_only(assembly)
            mark.touch()
    return dotnet


def windows_dotnet_command(folder, source):
    """Compiles tests/programs/`source`, and returns the words that run it in .NET for Windows."""
    program = Path(folder) / Path(source).with_suffix(".exe").name
    run_tool(need("mcs"), "-optimize", f"-out:{program}", TESTS / "programs" / source)
    program.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "framework": {"name": "Microsoft.NETCore.App", "version": "10.0.0"},
        "configProperties": {"System.Globalization.Invariant": True}}}))
    return "wine", need_windows_dotnet(), program.name


def _compiler(is_c, pdb):
    """The first words of a command that writes DWARF, or else the file `pdb`."""
    gcc = f"{TARGET}-gcc" if is_c else f"{TARGET}-g++"
    if not pdb:
        return (gcc,)
    if not (shutil.which("clang") and shutil.which("ld.lld")):
        pytest.skip("making a PDB takes clang and lld")
    runtime = Path(run_tool(gcc, "-print-libgcc-file-name").strip()).parent
    return ("clang" if is_c else "clang++", f"--target={TARGET}", "-gcodeview", "-fuse-ld=lld",
            f"-L{runtime}", f"-Wl,--pdb={pdb}", "-Wl,-s")


def compile_windows(folder, source, *flags, shared=False, name=None, pdb=False):
    """Like `compile_program`, but makes NAME.exe, or NAME.dll if `shared`.

    With `pdb`, its debug information is in NAME.pdb beside it. GCC's runtime is linked statically.
    """
    need_mingw()
    source = TESTS / "programs" / source
    is_c = source.suffix in (".c", ".S")
    output = Path(folder) / (name or source.stem + (".dll" if shared else ".exe"))
    output.parent.mkdir(parents=True, exist_ok=True)
    files = [output, output.with_suffix(".pdb")] if pdb else [output]
    command = (*_compiler(is_c, pdb and files[1].name), "-std=gnu11" if is_c else "-std=gnu++17",
               "-O2", "-g", "-fno-optimize-sibling-calls", "-Wall", "-Wextra", "-static",
               "-DWIN32_LEAN_AND_MEAN", f"-I{TESTS / 'specimens'}", f"-I{TESTS / 'programs'}",
               *(["-shared"] if shared else []), source, *flags, "-o", output.name)
    make = functools.partial(run_tool, "env", "-C", output.parent, *command)
    # Other files could change.
    if source.is_relative_to(TESTS) and not any(
            "/" in str(flag) or str(flag).endswith(".dll") for flag in flags):
        compile_once(command, files, make)
    else:
        make()
    return output


class Wine:
    """A prefix in `folder`, with a server of its own. `programs` holds `wine` and `wineserver`.

    Making a prefix takes 700 MB and many seconds. So one is kept in the cache for each version of
    Wine, and this one links to its Windows folder.
    """

    def __init__(self, folder, programs=None):
        path = os.pathsep.join(map(str, filter(None, [programs, os.environ["PATH"]])))
        if platform.machine() != "x86_64" or not shutil.which("wine", path=path):
            pytest.skip("Wine for x86-64 is not installed; install wine and wine64")
        self.prefix = Path(folder) / "prefix"
        self.prefix.mkdir(parents=True)
        self.environment = QUIET | dict(PATH=path, WINEPREFIX=str(self.prefix), HOME=str(folder))
        self.version = self._run("wine", "--version", stdout=subprocess.PIPE).stdout.split()[0]
        self._copy(self._template())

    def _run(self, *command, prefix=None, check=True, stdout=subprocess.DEVNULL):
        # Wine's services would hold a pipe open for as long as they run.
        environment = self.environment | {"WINEPREFIX": str(prefix or self.prefix)}
        return subprocess.run(command, env=environment, check=check, text=True, timeout=4 * TIMEOUT,
                              stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.DEVNULL)

    def _template(self):
        template = CACHE / f"{self.version}-prefix"
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(f"{template}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (template / "complete").exists():
                shutil.rmtree(template, ignore_errors=True)
                self._run("wine", "wineboot", "--init", prefix=template)
                self._run("wine", "winecfg", "-v", "win10", prefix=template)
                self._run("wineserver", "--wait", prefix=template)
                (template / "complete").touch()
        return template

    def _copy(self, template):
        windows = template / "drive_c/windows"
        left_out = {template: ["wineserver"], windows.parent: ["windows"]}
        shutil.copytree(template, self.prefix, symlinks=True, dirs_exist_ok=True,
                        ignore=lambda folder, _: left_out.get(Path(folder), []))
        (self.prefix / "drive_c/windows").symlink_to(windows)
        (self.prefix / ".update-timestamp").write_text("disable\n")

    def serve(self, shell):
        """Makes it the Wine of that Shell's commands."""
        shell.environment.update(self.environment)
        # Debian 13's Wine aborts if this is set.
        del shell.environment["TMPDIR"]

    def start(self):
        """Starts the server and Wine's services, which then stay until `stop`."""
        self._run("wineserver", "--persistent")
        self._run("wine", "cmd", "/c", "exit")

    def stop(self):
        self._run("wineserver", "--kill", check=False)
        self._run("wineserver", "--wait")
        # Debian's Wine notes here which folder it made for its socket.
        if (note := self.prefix / "wineserver").exists() and note.read_text().startswith("wine-"):
            shutil.rmtree(Path("/tmp", note.read_text()), ignore_errors=True)

    @contextlib.contextmanager
    def stopped_afterwards(self):
        try:
            yield self
        finally:
            self.stop()
