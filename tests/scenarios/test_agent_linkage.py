"""What the agent brings into a host, and what it asks of it."""

import re

import pytest

from support.programs import need_32bit

# Each of these signals the host, takes the loader's lock, or parses unwind tables inside it.
FORBIDDEN_IMPORTS = re.compile(
    r"backtrace.*|_Unwind_.*|unw_.*|setitimer|alarm|raise|kill|exit|__assert_fail|system|"
    r"popen|fork|f?printf|__f?printf_chk|puts")
HOOKS = {"malloc", "calloc", "realloc", "free", "posix_memalign", "aligned_alloc", "memalign",
         "dlclose", "__gmon_start__"}


@pytest.fixture(params=["agent", "agent32"])
def agent(request, plugprof):
    if request.param == "agent32":
        need_32bit()
    return plugprof.path(request.param)


def symbols(shell, library, which):
    lines = shell.run("nm", "--dynamic", "--extern-only", which, library).stdout.splitlines()
    return {line.split()[-1]: line.split()[-2] for line in lines}


def test_agent_needs_only_glibc(shell, agent):
    dynamic = shell.run("readelf", "--dynamic", agent).stdout

    needed = set(re.findall(r"NEEDED.*\[(.*)\]", dynamic))
    assert {name for name in needed if not name.startswith("ld-linux")} == {
        "libc.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"}
    assert "TEXTREL" not in dynamic
    assert "NOW" in dynamic, "lazy binding would run the loader inside a hook"


def test_agent_leaves_the_stack_unexecutable(shell, agent):
    assert re.search(r"GNU_STACK.* RW  ", shell.run("readelf", "-lW", agent).stdout)


def test_agents_symbol_table_shares_no_segment_with_code(shell, agent):
    """The agent writes to it, and a hardened host may not have code that is writable."""
    segments = shell.run("readelf", "-lW", agent).stdout.splitlines()

    assert {".text" in line for line in segments if ".dynsym" in line} == {False}


def test_agent_imports_nothing_that_disturbs_a_host(shell, agent):
    imports = symbols(shell, agent, "--undefined-only")

    assert [name for name in imports if FORBIDDEN_IMPORTS.fullmatch(name.split("@")[0])] == []
    assert [name for name, kind in imports.items() if kind == "U" and "@GLIBC_" not in name] == []
    assert [name for name in imports if "GLIBC_PRIVATE" in name or "__tls_get_addr" in name] == []


def test_agent_exports_only_hooks_and_its_interface(shell, agent):
    exports = {name.split("@")[0] for name in symbols(shell, agent, "--defined-only")}
    libc = re.search(r"libc\.so\.6 => (\S+)", shell.run("ldd", agent).stdout)[1]
    libc_names = {name.split("@")[0] for name in symbols(shell, libc, "--defined-only")}
    new_and_delete = r"_Z(nw|na|dl|da)\w+"
    interface = r"plugprof_\w+|Profiler\w+|Profiling\w+|\w*HeapProfile\w*"

    assert HOOKS <= exports
    assert "dlopen" not in exports, "a wrapper would lose the caller's RUNPATH"
    assert [name for name in exports - libc_names - HOOKS
            if not re.fullmatch(f"{new_and_delete}|{interface}", name)] == []


def test_agent_loads_with_glibc_2_17(shell, agent):
    imports = " ".join(symbols(shell, agent, "--undefined-only"))

    assert max(map(int, re.findall(r"@GLIBC_2\.(\d+)", imports))) <= 17
