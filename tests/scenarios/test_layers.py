"""The structure that docs/architecture.md describes."""

import graphlib
import re
from collections import defaultdict

from support.tree import ROOT

SOURCE = ROOT / "src"
FILES = [path for path in SOURCE.rglob("*") if path.suffix in (".c", ".h", ".S", ".def")]
OF_A_PROCESSOR = re.compile(
    r"\b(__x86_64__|__i386__|__aarch64__|R_(X86_64|386|AARCH64)_\w+|EM_(X86_64|386|AARCH64)"
    r"|PERF_REG_\w+|user_regs_struct|X86_\w+|ARM64_\w+|rdtscp?|[re](ip|sp|bp|ax))\b")


def test_no_folder_is_in_a_cycle_of_includes():
    uses = defaultdict(set)
    for path in FILES:
        for header in re.findall(r'^#include "(.*/.*)"', path.read_text(), re.M):
            if (SOURCE / header).parent != path.parent:
                uses[path.parent].add((SOURCE / header).parent)

    order = list(graphlib.TopologicalSorter(uses).static_order())

    assert order.index(SOURCE / "wire") < order.index(SOURCE / "recorder/session")


def test_only_arch_names_a_processors_registers_and_relocations():
    named = {str(path.relative_to(SOURCE)): match[0] for path in FILES
             if (match := OF_A_PROCESSOR.search(path.read_text()))}

    assert "arch/x86/registers.c" in named
    assert {name: word for name, word in named.items() if not name.startswith("arch/")} == {}
