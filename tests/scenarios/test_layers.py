"""The structure that docs/architecture.md describes."""

import graphlib
import json
import re
from collections import defaultdict

import pytest

from support.tree import BUILD, PREFIX, ROOT, run_tool

SOURCE = ROOT / "src"
FILES = [path for path in SOURCE.rglob("*") if path.suffix in (".c", ".h", ".S", ".def")]
OF_A_PROCESSOR = re.compile(
    r"\b(__x86_64__|__i386__|__aarch64__|R_(X86_64|386|AARCH64)_\w+|EM_(X86_64|386|AARCH64)"
    r"|PERF_REG_\w+|user_regs_struct|X86_\w+|ARM64_\w+|rdtscp?|[re](ip|sp|bp|ax))\b")


def documented_layers():
    """The folders in the list under "Layers", lowest first."""
    page = (ROOT / "docs/architecture.md").read_text()
    listing = re.search(r"^## Layers$.*?^src/$(.*?)^```", page, re.M | re.S)[1]
    folders = [SOURCE]
    layers = []
    for indent, name in re.findall(r"^( +)(\w+)/", listing, re.M):
        depth = len(indent) // 2
        folders[depth:] = [folders[depth - 1] / name]
        layers.append(folders[-1])
    return layers


LAYERS = documented_layers()


def rank(path):
    ranks = [index for index, layer in enumerate(LAYERS) if path.is_relative_to(layer)]
    assert ranks, f"{path} is in no folder that docs/architecture.md lists"
    return ranks[-1]


def is_in_agent(path):
    return path.is_relative_to(SOURCE / "agent")


def forbidden(uses):
    return sorted(f"{user.relative_to(SOURCE)} uses {name}" for user, used, name in uses
                  if rank(used) > rank(user) or (is_in_agent(used) and not is_in_agent(user)))


def includes():
    """(file, header, the header's name) for each include across folders."""
    return [(path, SOURCE / header, header) for path in FILES
            for header in re.findall(r'^#include "(.*/.*)"', path.read_text(), re.M)
            if (SOURCE / header).parent != path.parent and (SOURCE / header).exists()]


def references(of_agent):
    """(file, defining file, symbol) for each undefined symbol of an object, weak ones too."""
    definitions, undefined = defaultdict(set), set()
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        path, output = (BUILD / entry["file"]).resolve(), entry["output"]
        if not (output.startswith("src/") and path.is_relative_to(SOURCE)
                and output.startswith("src/agent/") == of_agent):
            continue
        if of_agent and not is_in_agent(path):
            # A processor's assembly belongs to the folder whose library it is built into.
            path = SOURCE / "agent" / re.match(r"src/agent/lib(\w+)-", output)[1] / path.name
        for visibility, section, name in re.findall(
                r" (?:GLOBAL|WEAK) +(\w+) .*?(\w+) (\S+)$",
                run_tool("readelf", "--syms", "--wide", BUILD / output), re.M):
            if section == "UND":
                undefined.add((path, name))
            elif not of_agent or visibility == "HIDDEN":  # a hook's name means libc's function
                definitions[name].add(path)
    return [(path, used, name) for path, name in undefined for used in definitions[name]]


def test_the_documented_folders_are_those_that_hold_code():
    groups = {SOURCE / "agent", SOURCE / "recorder"}

    assert {LAYERS[rank(path)] for path in FILES} == set(LAYERS) - groups


def test_includes_follow_the_documented_order():
    assert forbidden(includes()) == []


@pytest.mark.skipif(bool(PREFIX), reason="an installation has no object files")
@pytest.mark.parametrize("of_agent, known",
                         [(True, "channel_ask"), (False, "procfs_descends_from")])
def test_linked_symbols_follow_the_documented_order(of_agent, known):
    uses = references(of_agent)

    assert known in {name for _, _, name in uses}
    assert forbidden(uses) == []


def test_no_folder_is_in_a_cycle_of_includes():
    uses = defaultdict(set)
    for path, header, _ in includes():
        uses[path.parent].add(header.parent)

    order = list(graphlib.TopologicalSorter(uses).static_order())

    assert order.index(SOURCE / "wire") < order.index(SOURCE / "recorder/session")


def test_only_arch_names_a_processors_registers_and_relocations():
    named = {str(path.relative_to(SOURCE)): match[0] for path in FILES
             if (match := OF_A_PROCESSOR.search(path.read_text()))}

    assert "arch/x86/registers.c" in named
    assert {name: word for name, word in named.items() if not name.startswith("arch/")} == {}
