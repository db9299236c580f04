"""PostgreSQL and nginx from Debian, each in a scratch folder and on a unix socket.

Installing their packages would start a service. So where they are not installed already, they are
downloaded and unpacked into the build folder.
"""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from .programs import need
from .running import wait_until
from .tree import BUILD, build_lock, run_tool


def unpacked(name, *packages):
    """A folder that holds the files of these Debian packages."""
    root = BUILD / "tests/debian" / name
    with build_lock(f"debian-{name}"):
        if not root.exists():
            work = root.with_suffix(".partial")
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir(parents=True)
            if subprocess.run([need("apt-get"), "download", *packages], cwd=work,
                              capture_output=True).returncode:
                pytest.skip(f"apt-get cannot download {' '.join(packages)}")
            for package in work.glob("*.deb"):
                run_tool("dpkg-deb", "-x", package, work)
                package.unlink()
            work.rename(root)
    return root


def is_listening(path):
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


class Postgres:
    """`public` is a folder that the user who runs the server can reach."""

    def __init__(self, public):
        root = Path("/")
        if not any(root.glob("usr/include/postgresql/*/server/postgres.h")):
            version = re.search(r"postgresql-(\d+)",
                                run_tool(need("apt-cache"), "depends", "postgresql"))
            if not version:
                pytest.skip("apt knows no postgresql package")
            root = public / "postgresql"
            shutil.copytree(unpacked("postgresql", *(
                f"postgresql-{part}{version[1]}" for part in ("", "client-", "server-dev-"))),
                root, symlinks=True)
        self.headers = max(root.glob("usr/include/postgresql/*/server"))
        self.programs = root / "usr/lib/postgresql" / self.headers.parent.name / "bin"
        if not (self.programs / "postgres").exists():
            pytest.skip("PostgreSQL's headers are installed without its server")

    def create(self, shell):
        shell.run(self.programs / "initdb", "-N", "-A", "trust", "-U", "test", "--no-locale",
                  "data")

    def client(self, shell, name="psql"):
        return [self.programs / name, "-h", shell.folder, "-U", "test", "-d", "postgres"]

    @contextlib.contextmanager
    def serving(self, shell, *launcher):
        """Gives the server's Process, and tells it to stop after the block."""
        server = shell.start(*launcher, self.programs / "postgres", "-D", "data",
                             "-k", shell.folder, "-c", "listen_addresses=", "-c", "jit=off",
                             "-c", "shared_buffers=4MB", "-c", "fsync=off")
        try:
            wait_until(lambda: server.poll() is not None or not shell.run(
                *self.client(shell, "pg_isready"), status=None).returncode, "PostgreSQL")
            yield server
        finally:
            with contextlib.suppress(FileNotFoundError):
                pid = (shell.folder / "data/postmaster.pid").read_text().split()[0]
                os.kill(int(pid), signal.SIGTERM)

    def run(self, plugprof, arguments, statements, status=0):
        """Runs the server under `plugprof ARGUMENTS` for these statements. Returns plugprof's
        result, and psql's."""
        shell = plugprof.shell
        with self.serving(shell, plugprof.program, *arguments, "--") as server:
            answers = shell.run(*self.client(shell), "-qAtX", input=statements)
        return server.finish(status), answers


class Nginx:
    CONFIGURATION = """
        load_module {module};
        daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
        events {{}}
        http {{
            access_log off;
            {temporary}
            server {{ listen unix:{folder}/nginx.sock; {settings} }}
        }}"""

    def __init__(self, public):
        root = unpacked("nginx", "nginx", "nginx-dev")
        source = root / "usr/share/nginx/src"
        with build_lock("nginx-configure"):
            if not (source / "configured").exists():
                run_tool("env", "-C", source, "sh", "configure", "--with-compat")
                (source / "configured").touch()
        self.program = shutil.copy(root / "usr/sbin/nginx", public)
        self.flags = [f"-isystem{source / folder}" for folder in (
            "objs", "src/core", "src/event", "src/os/unix", "src/http", "src/http/modules")]

    @contextlib.contextmanager
    def serving(self, shell, module, *launcher, settings=""):
        """Gives the Process of a master with two workers, and tells it to quit after the block."""
        folder = shell.folder
        temporary = " ".join(f"{kind}_temp_path {folder};" for kind in (
            "client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(self.CONFIGURATION.format(
            module=module, folder=folder, temporary=temporary, settings=settings))
        server = shell.start(*launcher, self.program, "-p", folder, "-c", "nginx.conf",
                             "-e", "stderr")
        wait_until(lambda: server.poll() is not None or is_listening(folder / "nginx.sock"),
                   "nginx")
        assert server.poll() is None, server.finish(None).stderr
        yield server
        os.kill(int((folder / "nginx.pid").read_text()), signal.SIGQUIT)

    def request(self, shell, times):
        for _ in range(times):
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(shell.folder / "nginx.sock"))
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                assert b" 204 " in client.makefile("rb").read()

    def run(self, plugprof, arguments, module, requests, status=0, settings=""):
        """Serves that many requests under `plugprof ARGUMENTS`, and returns its result."""
        with self.serving(plugprof.shell, module, plugprof.program, *arguments, "--",
                          settings=settings) as server:
            self.request(plugprof.shell, requests)
        return server.finish(status)
