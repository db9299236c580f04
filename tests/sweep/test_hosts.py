"""`check` in the real hosts of hosts.toml: quiet on stock plugins, and right on a planted leak."""

import fnmatch
import json
import os
import re
import shutil
import socket
import tomllib
from pathlib import Path

import pytest

from support.runtimes import installed
from support.servers import unpacked
from support.verdicts import ERRORS, INCOMPLETE

HERE = Path(__file__).resolve().parent
HOSTS = tomllib.loads((HERE / "hosts.toml").read_text())
DEBIAN = "debian"
# Unlike a real change of user, this leaves the build and the cache readable.
NOT_ROOT = ["unshare", "--map-user=65534", "--map-group=65534"]


def builds_of(row):
    return [DEBIAN] * ("needs" in row or "unpack" in row) + row.get("conda", [])


def folder_name(build):
    return build.replace("=", "-").replace(" ", "+")


def debian_prefix(name):
    row = HOSTS[name]
    return unpacked(f"sweep-{name}", *row["unpack"]) / "usr" if "unpack" in row else Path("/usr")


def prefix_of(name, build):
    if build != DEBIAN:
        return installed(folder_name(build), build, "bin").parent
    if not Path(HOSTS[name].get("needs", "/")).exists():
        pytest.skip(f"{HOSTS[name]['needs']} is not installed")
    return debian_prefix(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Host:
    """One build of a row, in a folder of its own."""

    def __init__(self, name, build, plugprof, check_options):
        self.row, self.build = HOSTS[name], build
        self.unseen = self.row.get("unseen", {}).get(build)
        prefix = prefix_of(name, build)
        self.shell = plugprof.shell
        folder = self.shell.folder
        shutil.copytree(HERE / "work", folder, dirs_exist_ok=True)
        self.source = HERE / "planted" / self.row.get("source", f"{name}.c")
        self.launcher = NOT_ROOT if self.row.get("unprivileged") and os.geteuid() == 0 else []
        self.environment = dict(
            PLUGPROF=plugprof.program, CHECK_OPTIONS=check_options, PREFIX=prefix,
            UNPACKED=debian_prefix(name),
            SOURCE=self.source, PATH=f"{prefix}/bin:{prefix}/sbin:{os.environ['PATH']}")

    def run(self, script):
        """Checks the verdict's status, and returns the errors and warnings that are not known to be
        real, the names of all plugins, and the output."""
        folder = self.shell.folder
        (folder / "status").unlink(missing_ok=True)
        (folder / "run.sh").write_text("\n".join([
            (HERE / "commands.sh").read_text(), self.row.get("setup", ""), ": >tally",
            self.row[script], "wait"]))
        text = self.shell.run(*self.launcher, "bash", "run.sh",
                              env=self.environment | {"PORT": free_port()}).stderr
        verdict = json.loads((folder / "verdict.json").read_text())
        plugins = [(Path(plugin["path"]).name, plugin) for plugin in verdict["plugins"]]

        assert verdict["host_status"] == 0, text
        if not verdict["complete"]:
            assert self.unseen and self.unseen in verdict["blind_spots"][0]["message"], text
        assert int((folder / "status").read_text()) == (
            ERRORS if verdict["errors"] else 0 if verdict["complete"] else INCOMPLETE), text
        findings = [finding for name, plugin in plugins for finding in plugin["findings"]
                    if finding["severity"] != "note" and not self.is_real(name, finding)]
        return findings, [name for name, _ in plugins], text

    def is_real(self, plugin, finding):
        return any(fnmatch.fnmatch(plugin, fault["plugin"]) and finding["kind"] == fault["kind"]
                   and re.search(fault["message"], finding["message"])
                   for fault in self.row.get("faults", []))


@pytest.fixture(params=[pytest.param((name, build), id=f"{name}-{folder_name(build)}")
                        for name, row in HOSTS.items() for build in builds_of(row)])
def host(request, plugprof):
    return Host(*request.param, plugprof, request.config.getoption("check"))


def test_stock_plugins_pass(host, request):
    if host.build in host.row.get("without_stock", []):
        pytest.skip("this build comes with no plugins")
    for _ in range(request.config.getoption("repeats")):
        findings, plugins, text = host.run("stock")

        assert not findings, text
        assert all(fnmatch.filter(plugins, glob) for glob in host.row["loads"]), plugins
    if host.unseen:
        pytest.xfail(f"the verdict is incomplete: {host.unseen}")


def test_planted_leak_is_found_at_its_line(host):
    [line] = [number for number, code in enumerate(host.source.read_text().splitlines(), 1)
              if "LOSE(" in code]

    findings, _, text = host.run("planted")

    if host.unseen and host.unseen in text:
        pytest.xfail(f"the verdict is incomplete: {host.unseen}")
    assert {(finding["kind"], finding["severity"], finding["place"]) for finding in findings} == {
        ("heap", "error", f"{host.source.name}:{line}")}, text
    assert sum(finding["count"] for finding in findings) == len(
        (host.shell.folder / "tally").read_text()), text
