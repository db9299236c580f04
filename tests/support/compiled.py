"""Keeps compiled test programs in the build folder, for other tests, workers and runs."""

import contextlib
import functools
import hashlib
import shutil
from pathlib import Path

from .tree import BUILD, TESTS, build_lock

SUFFIXES = ".c", ".cpp", ".h", ".S", ".s"
# It changes with any compiler, linker, header or library of the system.
PACKAGES = Path("/var/lib/dpkg/status")


def _digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


@functools.cache
def _folder():
    """It is another, and empty, once the tests' C, C++ or assembly or a package has changed."""
    sources = sorted(path for path in TESTS.rglob("*") if path.suffix in SUFFIXES)
    folder = BUILD / "tests/compiled" / _digest(
        [(path, path.stat().st_mtime_ns) for path in (*sources, PACKAGES) if path.exists()])
    with build_lock("compiled"):
        if not folder.exists():
            shutil.rmtree(folder.parent, ignore_errors=True)
            folder.mkdir(parents=True)
    return folder


def compile_once(command, files, make):
    """Has `make()` write `files`, or copies what it wrote for the same `command` before.

    The command may read only the tests' sources and the system's files. Any other output that it
    has is not kept."""
    key = _digest((command, Path(shutil.which(command[0])).stat().st_mtime_ns))
    kept = [_folder() / f"{key}.{number}" for number in range(len(files))]
    with contextlib.suppress(FileNotFoundError):
        for path, file in zip(kept, files):
            content = path.read_bytes()
            file.unlink(missing_ok=True)
            file.write_bytes(content)
            file.chmod(0o755)
        return
    make()
    with build_lock("compiled"):
        _folder().mkdir(parents=True, exist_ok=True)
        for path, file in zip(kept, files):
            shutil.copyfile(file, _folder() / "partial").rename(path)
