"""The finding `symbol`. Each host prints which copy it has reached, and so gives the answer."""

import re
import sys
from pathlib import Path

import pytest

from support.programs import need_library
from support.verdicts import ERRORS, check, functions

HERE = "-Wl,-rpath,$ORIGIN"
CALL = "-DRESULT=engine_version()"
READ = "-DRESULT=engine_table[0]"


@pytest.fixture
def engine(compile):
    """Builds programs/bindings/engine.c under a name."""
    def build(name, *flags, bits=64):
        soname = [f"-Wl,-soname,{name}"] if name.startswith("lib") else []
        return compile("bindings/engine.c", *soname, *flags, shared=True, bits=bits, name=name)
    return build


@pytest.fixture
def host(compile):
    return lambda *flags, bits=64: compile("bindings/host.c", *flags, bits=bits)


def needing(library):
    return ["-Wl,--no-as-needed", library, HERE]


def run(plugprof, host, *libraries, **options):
    """What the plugins return without plugprof, and the verdict."""
    native = plugprof.shell.run(host, *libraries, env=options.get("env"))
    verdict = check(plugprof, "--", host, *libraries, **options)
    return [int(line) for line in native.stdout.split()], verdict


def mixups(verdict):
    """The plugin, severity and message of each finding, without the sizes of functions."""
    return [(Path(plugin["path"]).name, finding["severity"],
             re.sub(r" \(.*? B\)", "", finding["message"]))
            for plugin in verdict.json["plugins"] for finding in plugin["findings"]
            if finding["kind"] == "symbol"]


@pytest.mark.parametrize("mode", ["", "z"], ids=["now", "lazy"])
def test_call_that_is_bound_to_the_hosts_copy(plugprof, engine, host, bits, mode):
    program = host(*needing(engine("libengine.so", "-DVERSION=1", bits=bits)), bits=bits)
    engine("bad.so", "-DVERSION=2", CALL, bits=bits)
    engine("hidden.so", "-DVERSION=2", CALL, "-fvisibility=hidden", bits=bits)
    engine("symbolic.so", "-DVERSION=2", CALL, "-Wl,-Bsymbolic", bits=bits)
    engine("deep.so", "-DVERSION=2", CALL, bits=bits)

    results, verdict = run(plugprof, program, f"{mode}:./bad.so", f"{mode}:./hidden.so",
                           f"{mode}:./symbolic.so", f"{mode}d:./deep.so")

    assert results == [1, 2, 2, 2]
    assert mixups(verdict) == [("bad.so", "warning", "bad.so is bound to libengine.so, and not to "
                                "itself, for `engine_version`")]
    finding = verdict.only()
    assert [(stack[0]["function"], stack[0]["module"]) for stack in
            (finding["stack"], finding["other_stack"])] == [("engine_version", "bad.so"),
                                                            ("engine_version", "libengine.so")]
    assert "-Wl,-Bsymbolic" in verdict.text and "-fvisibility=hidden" in verdict.text


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_lazy_call_is_found_though_it_is_never_made(plugprof, engine, host, style):
    program = host(*needing(engine("libengine.so", "-DVERSION=1", f"-Wl,--hash-style={style}")))
    engine("bad.so", "-DVERSION=2", CALL)

    assert "engine_version" in check(plugprof, "--", program, "zs:./bad.so").only()["message"]


def test_symbols_of_one_pair_and_all_loads_are_one_finding(plugprof, engine, host):
    program = host(*needing(engine("libengine.so", "-DVERSION=1")))
    engine("bad.so", "-DVERSION=2",
           "-DRESULT=engine_version() + engine_table[0] + engine_error + *(volatile const char *)"
           "engine_licence * 0")

    results, verdict = run(plugprof, program, "c:./bad.so", "c:./bad.so", ":./bad.so")

    assert results == [3]
    assert mixups(verdict) == [("bad.so", "warning", "bad.so is bound to libengine.so, and not to "
                                "itself, for `engine_error`, `engine_table` and `engine_version`")]


@pytest.mark.parametrize("mode", ["", "z"], ids=["now", "lazy"])
def test_plugins_collide_only_through_the_global_scope(plugprof, engine, host, mode):
    for version, name in enumerate(["local", "gone", "global", "late"], 1):
        engine(f"{name}.so", f"-DVERSION={version}", CALL, "-Wl,-z,now" if version == 1 else "-g")

    results, verdict = run(plugprof, host(), f"{mode}:./local.so", f"{mode}gc:./gone.so",
                           f"{mode}g:./global.so", f"{mode}:./late.so")

    assert results == [1, 3, 3]
    assert mixups(verdict) == [("late.so", "warning", "late.so is bound to global.so, and not to "
                                "itself, for `engine_version`")]


def test_library_that_becomes_global_later_takes_a_lazy_call(plugprof, engine, host):
    engine("early.so", "-DVERSION=1", CALL)
    engine("other.so", "-DVERSION=2", CALL)

    results, verdict = run(plugprof, host(), "z:./early.so", "s:./other.so", "gs:./other.so")

    assert results == [2]
    assert [each[2] for each in mixups(verdict)] == [
        "early.so is bound to other.so, and not to itself, for `engine_version`"]


def test_other_namespace_has_its_own_copies(plugprof, engine, host):
    program = host(*needing(engine("libengine.so", "-DVERSION=1")))
    engine("apart.so", "-DVERSION=2", CALL)

    results, verdict = run(plugprof, program, "zm:./apart.so", "s:./libengine.so", status=None)

    assert results == [2] and mixups(verdict) == []


def test_dependency_that_is_bound_to_the_plugins_copy(plugprof, engine, host, bits):
    library = engine("libengine.so", "-DVERSION=1", "-DCALLS_ITSELF", bits=bits)
    flags = ["-DVERSION=2", "-DRESULT=engine_report()", *needing(library)]
    engine("bad.so", *flags, bits=bits)
    engine("good.so", *flags, "-fvisibility=hidden", bits=bits)

    results, verdict = run(plugprof, host(bits=bits), "z:./bad.so")
    twin_results, twin = run(plugprof, host(bits=bits), "z:./good.so")

    assert (results, twin_results, twin.findings) == ([2], [1], [])
    assert mixups(verdict) == [("bad.so", "warning", "libengine.so is bound to bad.so, and not to "
                                "itself, for `engine_version`")]


def test_plugin_that_takes_anothers_import_is_blamed(plugprof, engine, host):
    engine("bundles.so", "-DVERSION=2", CALL)
    engine("links.so", CALL, *needing(engine("libengine.so", "-DVERSION=1")))

    results, verdict = run(plugprof, host(), "g:./bundles.so", "z:./links.so")

    assert results == [2, 2]
    assert mixups(verdict) == [("bundles.so", "warning", "links.so is bound to bundles.so, and not "
                                "to libengine.so, for `engine_version`")]


@pytest.mark.parametrize("mode", ["", "z"], ids=["now", "lazy"])
@pytest.mark.parametrize("versioned", [False, True], ids=["plain", "versioned"])
def test_two_releases_are_kept_apart_by_symbol_versions(plugprof, engine, host, mode, versioned):
    flag = "-Wl,--default-symver" if versioned else "-g"
    program = host(*needing(engine("libengine.so.1", "-DVERSION=1", flag)))
    engine("new.so", CALL, *needing(engine("libengine.so.2", "-DVERSION=2", flag)))

    results, verdict = run(plugprof, program, f"{mode}:./new.so")

    assert (results, [each[2] for each in mixups(verdict)]) == (
        ([2], []) if versioned else
        ([1], ["new.so is bound to libengine.so.1, and not to libengine.so.2, for "
               "`engine_version`"]))


def test_variable_of_another_size_is_an_error_through_a_copy_relocation(plugprof, engine, host,
                                                                        bits):
    program = host("-DUSES_ENGINE", "-fno-pie", "-no-pie",
                   *needing(engine("libengine.so", "-DVERSION=1", bits=bits)), bits=bits)
    engine("bad.so", "-DVERSION=2", "-DTABLE_SIZE=8", READ, bits=bits)
    engine("links.so", "-DRESULT=engine_table[0] + ((int (*volatile)(void))engine_version)()",
           *needing(plugprof.shell.folder / "libengine.so"), bits=bits)

    results, verdict = run(plugprof, program, ":./bad.so", ":./links.so", status=ERRORS)
    linked = check(plugprof, "--plugin", "libengine.so", "--", program)

    assert results == [1, 2]
    assert verdict.only()["message"] == ("bad.so is bound to libengine.so, and not to itself, for "
                                         "`engine_table` (16 B, not 32 B)")
    assert linked.findings == []


def test_weak_default_and_preloaded_library_are_intended(plugprof, engine, host):
    library = engine("libengine.so", "-DVERSION=1")
    engine("weak.so", "-DVERSION=2", "-DLINKAGE=__attribute__((weak))", CALL)
    engine("strong.so", "-DVERSION=2", CALL)

    results, hooked = run(plugprof, host(*needing(library)), ":./weak.so")
    preloaded = check(plugprof, "--", "env", "sh", "-c",
                      f'LD_PRELOAD="$LD_PRELOAD {library}" exec {host()} :./strong.so')

    assert results == [1] and hooked.findings == [] and preloaded.findings == []


@pytest.mark.parametrize("storage", ["", "thread_local"], ids=["static", "thread_local"])
def test_unique_symbol_that_two_plugins_share(plugprof, compile, host, bits, storage):
    def counters(*flags):
        first = compile("bindings/counter.cpp", "-DCOUNTS", f"-DSTORAGE={storage}", *flags,
                        shared=True, bits=bits, name="first.so")
        first.with_name("second.so").write_bytes(first.read_bytes())
        return run(plugprof, host(bits=bits), ":./first.so", ":./second.so", status=None)

    results, verdict = counters()
    twin_results, twin = counters("-fno-gnu-unique")

    assert (results, twin_results, mixups(twin)) == ([1, 2], [1, 1], [])
    assert mixups(verdict) == [("second.so", "warning",
                                "second.so shares with first.so `counter()::count`")]
    assert "-fno-gnu-unique" in verdict.of_kind("symbol")[0]["help"]


def test_weak_symbols_of_cxx_count_only_if_a_class_has_two_layouts(plugprof, compile, host):
    first = compile("bindings/counter.cpp", shared=True, name="first.so")
    first.with_name("same.so").write_bytes(first.read_bytes())
    compile("bindings/counter.cpp", "-DMORE_METHODS", shared=True, name="larger.so")

    _, verdict = run(plugprof, host(), "g:./first.so", "z:./same.so", "z:./larger.so",
                     status=ERRORS)

    assert [finding["message"] for finding in verdict.of_kind("symbol")] == [
        "larger.so is bound to first.so, and not to itself, for `vtable for Shape` "
        "(32 B, not 40 B)"]


def test_crash_and_symbol_name_each_other(plugprof, engine, host, bits):
    program = host(*needing(engine("libengine.so", "-DVERSION=1", bits=bits)), bits=bits)
    engine("bad.so", "-DVERSION=2", "-DRESULT=*engine_window()", bits=bits)

    verdict = check(plugprof, "--", program, "z:./bad.so", status=None)

    [crash], [symbol] = verdict.of_kind("crash"), verdict.of_kind("symbol")
    assert any(note.startswith("a possible cause is that bad.so is bound to libengine.so")
               and "`engine_window`" in note for note in crash["notes"])
    assert [functions(stack["frames"])[0] for stack in symbol["stacks"]
            if stack["label"] == "the host then crashed"] == ["plugin_run"]


def test_python_gives_its_own_zlib_to_a_library_that_bundles_one(plugprof, compile, tmp_path):
    source = tmp_path / "bundled.c"
    source.write_text('const char *zlibVersion(void) { return "bundled"; }\n'
                      "int plugin_run(void) { return *zlibVersion() == 'b'; }\n")
    compile(source, shared=True)
    script = (f"import ctypes; ctypes.CDLL('{need_library('libz.so.1')}', ctypes.RTLD_GLOBAL); "
              "assert not ctypes.CDLL('./bundled.so').plugin_run()")

    verdict = check(plugprof, "--", sys.executable, "-c", script, status=None)

    [(plugin, _, message)] = mixups(verdict)
    assert plugin == "bundled.so"
    assert re.fullmatch(r"bundled.so is bound to libz.so[.\d]*, .* for `zlibVersion`", message)
