"""The example that `./dev demo` and the manual use."""

import pytest

from support import tree
from support.programs import need
from support.verdicts import ERRORS, check


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_leak_survives_the_optimiser(plugprof, shell, compiler):
    shell.run("make", "-C", tree.ROOT / "examples", f"O={shell.folder}", f"CC={need(compiler)}")

    verdict = check(plugprof, "./host", "./leaky.so", 1, status=ERRORS)

    assert verdict.lost == (256, 1)
