"""Keeps compiled test programs in the build folder, for other tests, workers and runs."""

import functools
import hashlib
import os
import shutil

from .tree import BUILD, TESTS, build_lock


def _digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


@functools.cache
def _folder():
    """It is another, and empty, once any of the tests' sources or headers has changed."""
    sources = sorted((str(path), path.stat().st_mtime_ns) for path in TESTS.rglob("*.*")
                     if path.suffix not in (".py", ".pyc", ".js"))
    folder = BUILD / "tests/compiled" / _digest(sources)
    with build_lock("compiled"):
        if not folder.exists():
            shutil.rmtree(folder.parent, ignore_errors=True)
            folder.mkdir(parents=True)
    return folder


def compile_once(command, files, make):
    """Has `make()` write `files`, or copies what it wrote for the same `command` before.

    The command may read only the tests' own files and the system's."""
    name = _digest((command, os.stat(shutil.which(command[0])).st_mtime_ns))
    kept = [_folder() / f"{name}.{number}" for number in range(len(files))]
    if all(path.exists() for path in kept):
        for path, file in zip(kept, files):
            file.unlink(missing_ok=True)
            shutil.copyfile(path, file)
            file.chmod(0o755)
        return
    make()
    with build_lock("compiled"):
        _folder().mkdir(parents=True, exist_ok=True)
        for path, file in zip(kept, files):
            shutil.copyfile(file, _folder() / "partial").rename(path)
