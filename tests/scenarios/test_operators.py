"""In a host with no operator new, each library gets the one that it would without the agent."""

import pytest

from support.verdicts import check

# Unless it is the first, plain.so keeps the C++ runtime from binding to own.so, and so pinning it.
SCENES = {
    "dependency_stays": "open=./plain.so open=./own.so open=./borrower.so close=./own.so "
                        "run=./borrower.so close=./borrower.so",
    "both_unload": "open=./plain.so open=./own.so run=./own.so close=./own.so",
    "runtime_comes_with_it": "open=./own.so run=./own.so close=./own.so open=./plain.so "
                             "run=./plain.so run=./own.so",
    "global": "open=./plain.so global=./own.so open=./later.so run=./later.so run=./own.so "
              "close=./own.so close=./later.so",
    "lazy_then_global": "lazy=./plain.so global=./own.so run=./own.so run=./plain.so",
    "global_and_lazy": "open=./plain.so global=./own.so lazy=./later.so run=./later.so "
                       "run=./own.so close=./own.so close=./later.so",
}


@pytest.fixture
def host(compile, bits):
    def library(source, name, *flags):
        return compile(f"heap/{source}.cpp", *flags, shared=True, bits=bits, name=name)

    library("own_new", "plain.so", "-DPLAIN")
    library("borrowed_new", "later.so")
    library("own_new", "own.so", "-Wl,--no-as-needed", library("borrowed_new", "borrower.so"))
    return compile("heap/lending_host.c", bits=bits)


def test_host_behaves_as_it_does_alone(plugprof, shell, host):
    for name, steps in SCENES.items():
        alone = shell.run(host, *steps.split()).stdout

        assert plugprof.record(host, *steps.split(), options=["--no-cpu"]).stdout == alone, name


def test_host_with_one_operator_leaves_a_plugin_its_others(plugprof, compile):
    def library(name, *flags):
        return compile("heap/one_operator.cpp", *flags, shared=True, name=name, compiler="gcc")

    host = compile("loading/host.c", "-Wl,--no-as-needed", library("new.so", "-DFOR_HOST"))

    assert plugprof.record(host, library("plugin.so"), "run").stdout == "the plugin's own new[]\n"


def test_plugin_whose_operator_new_serves_the_runtime_stays_loaded(plugprof, shell, compile,
                                                                   specimen, tmp_path):
    compile("heap/own_new.cpp", shared=True, name="a.so")
    compile("heap/own_new.cpp", "-DPLAIN", shared=True, name="b.so")
    command = [specimen("strict_host"), "-u", "-r2", "-w0", tmp_path]

    assert plugprof.record(*command).stdout == shell.run(*command).stdout


def test_plugin_that_lends_its_operator_is_pinned(plugprof, host):
    verdict = check(plugprof, host, *SCENES["dependency_stays"].split())

    assert "another library has bound to its symbols" in verdict.text


# A lazy reference goes straight to the runtime, which asks malloc for 1 and for up to 256 bytes.
@pytest.mark.parametrize("how, sizes", [("open", {100}), ("lazy", {1 + 100, 1 + 256})])
def test_sizes_are_those_asked_for(plugprof, compile, how, sizes, bits):
    plugin = compile("heap/odd_sizes.cpp", shared=True, bits=bits)

    recording = plugprof.record(compile("heap/lending_host.c", bits=bits), f"{how}={plugin}",
                                f"run={plugin}", options=["--no-cpu"])

    assert recording.folded("alloc_objects").leaf("plugin_main").total == 2
    assert recording.folded("alloc_space").leaf("plugin_main").total in sizes


def test_plugin_in_c_can_use_the_operators_of_our_libtcmalloc(plugprof, compile):
    folder = plugprof.path("gperftools")
    plugin = compile("gperftools/c_with_new.c", f"-L{folder}", f"-Wl,-rpath,{folder}", "-ltcmalloc",
                     shared=True)

    recording = plugprof.record(compile("loading/host.c"), plugin, "run", options=["--no-cpu"])

    assert recording.folded("alloc_space").leaf("plugin_main").total == 300
    assert recording.folded("inuse_space").leaf("plugin_main").total == 0
