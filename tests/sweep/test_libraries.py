"""`cycle` on every library of this machine. Each error or warning must be confirmed: a leak by
Memcheck, a pin by the loader, and anything else by an entry in known.supp."""

import re
import sysconfig
from pathlib import Path

import pytest

from support.programs import need
from support.verdicts import ERRORS, INCOMPLETE, MEMCHECK, cycle, memcheck_loss

HERE = Path(__file__).resolve().parent
FOLDER = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
# Parts of libc, and libraries that are made to be preloaded.
NOT_PLUGINS = re.compile(r"lib(c|dl|rt|pthread|c_malloc_debug|gprofng|[alt]san)\.so")
LIBRARIES = sorted({path.resolve() for path in FOLDER.glob("lib*.so.*")
                    if not NOT_PLUGINS.match(path.name)})
CANNOT_LOAD = 126
# The libraries in which something truly cannot be seen.
BLIND_SPOTS = {
    "libgvpr": ["own_allocator"],  # it defines malloc and free
    "libpython3": ["pool_allocator"],  # its objects lie in arenas
    "libQt6Network": ["unpatched_functions"],  # it jumps to QLibrary::resolve, and that to dlsym
}


@pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)
def test_findings_are_real(plugprof, shell, compile, library):
    stays = shell.run(compile(HERE / "stays.c"), library, status=None).returncode == 0
    if plugprof.run("cycle", "-n1", library, status=None).returncode == CANNOT_LOAD:
        pytest.skip("it cannot be loaded by itself")

    verdict = cycle(plugprof, "-n3", "--suppressions", HERE / "known.supp", library, status=None)

    unseen = BLIND_SPOTS.get(library.name.split(".")[0])
    assert verdict.status in (INCOMPLETE if unseen else 0, ERRORS), verdict.text
    assert verdict.blind_spots == unseen if unseen else verdict.json["complete"], verdict.text
    kinds = {finding["kind"] for finding in verdict.findings if finding["severity"] != "note"}
    assert kinds <= {"pinned", "heap"}, verdict.text
    assert stays or "pinned" not in kinds, verdict.text
    if "heap" in kinds:
        need("valgrind")
        memcheck = shell.run(*MEMCHECK, compile("unload/host.c"), "only_loading", library)
        assert verdict.lost == memcheck_loss(memcheck.stderr) != (0, 0), verdict.text
