"""Runs `check` and `cycle`, and reads their JSON."""

import json
import re
from pathlib import Path

ERRORS = 23
INCOMPLETE = 24
MEMCHECK = ["valgrind", "--leak-check=full"]


class Verdict:
    """The `json` of one run, its `text`, and the host's `stdout`."""

    def __init__(self, plugprof, subcommand, *arguments, **options):
        path = plugprof.shell.folder / "verdict.json"
        result = plugprof.run(subcommand, "--json", path, *arguments, **options)
        self.text, self.status, self.stdout = result.stderr, result.returncode, result.stdout
        self.json = json.loads(path.read_text())

    def plugin(self, name):
        [plugin] = [each for each in self.json["plugins"] if Path(each["path"]).name == name]
        return plugin

    @property
    def findings(self):
        return [finding for plugin in self.json["plugins"] for finding in plugin["findings"]]

    @property
    def lost(self):
        """Bytes and blocks, of all plugins."""
        return tuple(sum(plugin[key] for plugin in self.json["plugins"])
                     for key in ("lost_bytes", "lost_blocks"))

    @property
    def blind_spots(self):
        return [spot["kind"] for spot in self.json["blind_spots"]]

    def of_kind(self, kind):
        return [finding for finding in self.findings if finding["kind"] == kind]

    def only(self):
        """The one finding that there must be."""
        assert len(self.findings) == 1, self.text
        return self.findings[0]


def check(plugprof, *arguments, **options):
    return Verdict(plugprof, "check", *arguments, **options)


def cycle(plugprof, *arguments, **options):
    return Verdict(plugprof, "cycle", *arguments, **options)


def functions(stack):
    return [frame["function"] for frame in stack]


def memcheck_loss(text, kinds="definitely|indirectly"):
    """Bytes and blocks that are lost in those ways."""
    lines = re.findall(rf"(?:{kinds}) lost: ([\d,]+) bytes in ([\d,]+) blocks", text)
    assert lines or "no leaks are possible" in text, text
    return tuple(sum(int(line[i].replace(",", "")) for line in lines) for i in (0, 1))
