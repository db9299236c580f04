"""Where things are in the checkout and in its build."""

import contextlib
import fcntl
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "tests"
BUILD = (ROOT / os.environ.get("PLUGPROF_BUILD", "build")).resolve()
# A guest gets an installation, and no build.
PREFIX = os.environ.get("PLUGPROF_PREFIX")
GUEST = os.environ.get("PLUGPROF_GUEST")
PROGRAM = Path(PREFIX, "bin/plugprof") if PREFIX else BUILD / "src/cli/plugprof"


def run_tool(*command):
    """Runs a build tool and returns its output, which becomes the error if it fails."""
    result = subprocess.run([str(word) for word in command], text=True, stdin=subprocess.DEVNULL,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(result.args)} failed:\n{result.stdout}")
    return result.stdout


@contextlib.contextmanager
def build_lock(name):
    """Keeps parallel test workers from building the same thing at once."""
    (BUILD / "tests").mkdir(parents=True, exist_ok=True)
    with open(BUILD / "tests" / f"{name}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def install(folder):
    """Installs the build under `folder` and returns the prefix there."""
    if PREFIX:
        return Path(PREFIX)
    with build_lock("meson"):
        run_tool("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder)
    return next(folder.glob("**/bin/plugprof")).parents[1]
