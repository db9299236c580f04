"""What is known of hosts, and of libc's functions, stays in its tables."""

import re
from collections import Counter

from support.tree import ROOT

SOURCE = ROOT / "src"
OF_A_HOST = re.compile(
    r"(?<![a-z])(lib)?(nginx|ngx|o?caml|cgo|golang|c?python|pymem|pyobject|java|jvm|jdk|dotnet"
    r"|coreclr|hostfxr|mono|nodejs|node_(options|switch|can|map)|v8|ruby|perl|php|zend|julia|lua"
    r"|postgres(ql)?|palloc|redis|apache|apr|sqlite|gst(reamer)?|wine|musl|stdc\+\+|gcc_s"
    r"|(je|tc|mi)_?malloc)(?![a-z])", re.I)
TABLES_AND_OWN_FILES = (
    "recorder/hosts/",
    "recorder/modules/known_allocators.c",
    "recorder/modules/inlined_allocators.c",  # the table of hosts' own allocating functions
    "recorder/jit/short_name.c",  # the shapes of runtimes' function names
    "report/verdict/known_causes.c",
    "report/verdict/place.c",  # the folders of standard libraries' sources
    "wire/node_switch.h",
    "agent/preload/node_switch.c",
    "agent/hooks/operators.c",  # the C++ runtime's operators
    "agent/check/foreign_heap.c",  # the allocators that stand in for glibc's
    "agent/gperftools/",  # stands in for tcmalloc
)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|'(?:\\.|[^'\\])+'|(?:"(?:\\.|[^"\\])*"\s*)+""", re.S)


def logic_of(code):
    """Without comments and sentences for people, either of which may name a host."""
    def keep(match):
        is_sentence = re.search(r"\w[,:.]? [a-z]+ [a-z]+[,:.]? \w", match[0])
        return " " if match[0].startswith("/*") or is_sentence else match[0]

    return COMMENT_OR_LITERAL.sub(keep, code)


def test_a_hosts_name_is_seen_in_code_but_not_in_prose():
    assert OF_A_HOST.search(logic_of('find(image, "ngx_cycle");'))
    assert OF_A_HOST.search(logic_of("if (is_jvm(module))"))
    assert not OF_A_HOST.search(logic_of('/* nginx */ say("for Python drop the option");'))


def test_no_host_is_named_in_logic_outside_its_table_or_its_own_file():
    named = {str(path.relative_to(SOURCE)): match[0] for path in SOURCE.rglob("*")
             if path.suffix in (".c", ".h", ".def")
             and (match := OF_A_HOST.search(logic_of(path.read_text())))}

    assert "recorder/hosts/hosts.c" in named
    assert {name: word for name, word in named.items()
            if not name.startswith(TABLES_AND_OWN_FILES)} == {}


def test_each_function_of_libc_has_one_row():
    table = (SOURCE / "wire/libc_functions.def").read_text()
    names = re.findall(r"^HOOKED\(\w+, (\w+)", table, re.M)
    for strings in re.findall(r'^FUNCTIONS\(((?:"[^"]*"\s*)+)', table, re.M):
        names += re.sub(r'"\s*"', "", strings).replace('"', "").split()

    assert {"malloc", "open", "close", "poll"} <= set(names)
    assert [name for name, rows in Counter(names).items() if rows > 1] == []
