"""An installed plugprof needs neither its build folder nor its original place."""

import os
import re
import shlex
import shutil

import pytest

from support import tree
from support.programs import can_link_32bit, need
from support.running import Plugprof

BUILD_TIMEOUT = 900
# What ./plugin.so in examples/plugin.c does in one call: a buffer for each row of each frame.
ROWS_BLURRED = 20 * 720


def assert_profiles_and_checks(prefix, shell):
    """Tries the examples that are installed under `prefix`."""
    plugprof = Plugprof(prefix / "bin/plugprof", shell)
    shell.run("make", "-C", prefix / "share/doc/plugprof/examples", f"O={shell.folder}")

    recording = plugprof.record("./host", "./plugin.so")

    assert recording.folded("alloc_objects").leaf("blur_row").total == ROWS_BLURRED
    assert recording.folded().through("plugin_run", "blur_row").total > 0
    assert plugprof.path("agent").startswith(f"{prefix}/")
    plugprof.run("check", "./host", "./plugin.so")
    verdict = plugprof.run("cycle", "--call", "plugin_run", "./leaky.so", status=23)
    assert "build_tone_table" in verdict.stderr


@pytest.mark.parametrize("name", ["with space", "with:colon"])
def test_moved_prefix_works(prefix, shell, specimen, tmp_path, name):
    moved = shutil.copytree(prefix, tmp_path / name, symlinks=True)

    assert_profiles_and_checks(moved, shell)
    recording = Plugprof(moved / "bin/plugprof", shell).record(
        "sh", "-c", '"$@"; true', "sh", specimen("strict_host32"), "-cu", "-w0",
        specimen("split32"), env={"SPLIT_MS": 1})
    assert recording.folded("alloc_objects").leaf("alpha_alloc_*").total == 1111


def test_program_works_through_a_symbolic_link(prefix, shell, tmp_path):
    (tmp_path / "link").symlink_to(prefix / "bin/plugprof")

    assert Plugprof(tmp_path / "link", shell).path("agent").startswith(f"{prefix}/")


@pytest.mark.long
def test_clone_builds_with_clang_and_no_32bit_toolchain(shell, compile, tmp_path):
    if shell.run("git", "-C", tree.ROOT, "rev-parse", "HEAD", status=None).returncode != 0:
        pytest.skip("git cannot read the checkout")
    compiler = tmp_path / "clang-64"
    compiler.write_text(f'#!/bin/sh\ncase " $* " in *" -m32 "*) exit 1;; esac\n'
                        f'exec {need("clang")} "$@"\n')
    compiler.chmod(0o755)
    prefix = tmp_path / "prefix"
    shell.run("git", "clone", tree.ROOT.as_uri(), "clone")

    # The agent is optimised in any build.
    setup = shell.run("meson", "setup", "clone/build", "clone", f"--prefix={prefix}",
                      "--buildtype=plain", env={"CC": compiler})
    shell.run("meson", "install", "-C", "clone/build", timeout=BUILD_TIMEOUT)
    shutil.rmtree(tmp_path / "clone")

    assert "Leaving out the 32-bit" in setup.stdout
    assert_profiles_and_checks(prefix, shell)
    recording = Plugprof(prefix / "bin/plugprof", shell).record(
        compile("processes/ending.c", bits=32), status=7)
    assert recording.folded().chain("main", "burn").total > 50
    assert "32-bit" in recording.stderr and "ld.so" not in recording.stderr


def test_debian_package(shell, tmp_path):
    need("dpkg-shlibdeps")
    with tree.build_lock("meson"):
        package = shell.run(tree.ROOT / "packaging/build-deb.sh", tree.BUILD, ".",
                            env={"DEBFULLNAME": "Packager", "DEBEMAIL": "packager@example.org"}
                            ).stdout.strip()
    shell.run("dpkg-deb", "--extract", package, "root")
    root = tmp_path / "root"

    maintainer = shell.run("dpkg-deb", "--field", package, "Maintainer").stdout
    assert maintainer == "Packager <packager@example.org>\n"
    depends = shell.run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ("libc6", "libdw1", "libglib2.0", "libzstd1"))
    assert "libiberty" in (root / "usr/share/doc/plugprof/copyright").read_text()
    paths = [str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()]
    assert [path for path in paths if "plugprof" not in path] == [], "others may own these"
    assert_profiles_and_checks(root / "usr", shell)


def test_installation_has_every_part(prefix):
    names = {path.name for path in prefix.rglob("*")}

    assert {"plugprof.h", "plugprof.pc", "plugprof.1", "plugprof.bash", "_plugprof",
            "libprofiler.so.0", "libtcmalloc.so.4"} <= names
    assert names & {"plugprof-config.cmake", "plugprofConfig.cmake"}


def test_agents_are_installed(prefix, shell):
    plugprof = Plugprof(prefix / "bin/plugprof", shell)

    for agent in ["agent", "agent32"] if can_link_32bit() else ["agent"]:
        assert os.path.isfile(plugprof.path(agent))


def test_manual_pages_show_every_option(plugprof, prefix, shell):
    for command in plugprof.commands():
        page = shell.run(need("man"), "--warnings", "-l",
                         prefix / f"share/man/man1/plugprof-{command}.1", env={"MANWIDTH": 200})

        assert page.stderr == ""
        assert plugprof.options(command) <= set(re.findall(r"--?[\w-]+", page.stdout))


@pytest.mark.parametrize("line, offered", [
    ("plugprof re", {"record", "report"}), ("plugprof record --no-h", {"--no-heap"}),
    ("plugprof record --sampler p", {"perf", "ptrace"}), ("plugprof export -f fo", {"folded"}),
    ("plugprof report -m inuse", {"inuse_objects", "inuse_space"}),
    ("plugprof path agent", {"agent", "agent32"}), ("plugprof report run.pl", set())])
def test_bash_completion(prefix, shell, line, offered):
    words = line.split()
    script = f"""source {shlex.quote(str(prefix))}/share/bash-completion/completions/plugprof.bash
        COMP_WORDS=({line}) COMP_CWORD={len(words) - 1}
        _plugprof plugprof {words[-1]} {words[-2]}
        echo "${{COMPREPLY[@]}}" """

    assert set(shell.run("bash", "-c", script).stdout.split()) == offered


def test_zsh_completion(prefix, shell):
    # Completion needs a terminal; zpty gives it one. Each tab finishes the word before it.
    script = r"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD"
        zpty -w shell 'plugprof() { echo "got=$* END" }'
        zpty -w shell $'plugprof rec\t--no-h\t--sampler=pt\t'
        zpty -r shell output '*got=r*END*'; print -r $output"""

    output = shell.run(need("zsh"), "-fc", script, "zsh", prefix / "share/zsh/site-functions",
                       env={"TERM": "dumb"}).stdout

    assert "got=record --no-heap --sampler=ptrace END" in output
