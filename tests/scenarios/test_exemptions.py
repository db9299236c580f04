"""What a verdict passes over as not the plugin's fault, and the like faults that it must not."""

import functools
import json
import shlex

import pytest

from support.programs import compile_program, need
from support.runtimes import need_python_with_trampolines
from support.servers import Postgres
from support.verdicts import ERRORS, check, cycle, functions


def passed_over(verdict):
    return {each["reason"]: each["bytes"] for each in verdict.json["passed_over"]}


@pytest.fixture(scope="session")
def built(public):
    folder = public / "exemptions"
    return functools.cache(lambda bits: (
        compile_program(folder, "exemptions/host.c", "-rdynamic", bits=bits),
        compile_program(folder, "exemptions/plugin.c", shared=True, bits=bits)))


@pytest.fixture
def run(plugprof, built, bits):
    return lambda steps, *options, status=0: check(
        plugprof, "--strict", *options, "--", *built(bits), *steps.split(), status=status)


@pytest.mark.parametrize("steps", ["init_types", "init_types close_at_exit"])
def test_registration_in_a_process_that_keeps_the_plugin_is_passed_over(run, steps):
    verdict = run(steps)

    assert (verdict.findings, verdict.lost) == ([], (0, 0))
    assert passed_over(verdict) == {"start_up": 40}
    assert "passed over 1 finding of 40 B: 1 from start-up; --show-passed-over" in verdict.text


def test_option_lists_what_was_passed_over_as_notes(run):
    finding = run("init_types", "--show-passed-over").only()

    assert (finding["severity"], finding["passed_over"]) == ("note", "start_up")
    assert functions(finding["stack"])[:2] == ["host_register", "init_types"]


def test_recording_keeps_the_reason(run, plugprof):
    run("init_types", "-o", "run.plugprof")

    assert "1 from start-up" in plugprof.open("run.plugprof").report()


@pytest.mark.parametrize("steps, lost", [
    ("init_types close", 40), ("repeat init_types", 20 * 40), ("spin init_types", 100 * 40),
    ("work", 40), ("answer init_types", 40), ("init_losing_block", 300),
    ("init_losing_object", 56), ("init_registering_block", 300),
    ("init_types close open init_types", 2 * 40)])
def test_loss_that_is_no_registration_is_an_error(run, steps, lost):
    assert run(steps, status=ERRORS).lost[0] == lost


def test_result_of_another_library_is_the_initialisers_to_free(plugprof, compile):
    library = compile("exemptions/library.c", shared=True, name="libtext.so")
    host = compile("exemptions/host.c", "-Wl,--no-as-needed", library)

    verdict = check(plugprof, "--", host, compile("exemptions/library.c", "-DUSER", shared=True),
                    "init_text", status=ERRORS)

    assert functions(verdict.only()["stack"])[:2] == ["text_split", "init_text"]
    assert passed_over(verdict) == {"start_up": 70}


def test_work_that_fills_a_pool_is_an_error_where_no_pool_is_reset(plugprof, compile, shell):
    flags = shlex.split(shell.run(need("apr-1-config"), "--includes", "--link-ld").stdout)
    command = compile("exemptions/host.c"), compile("exemptions/own_pool.c", *flags, shared=True)

    verdict = check(plugprof, "--", *command, "init_pool", "repeat", "work", status=ERRORS)

    assert verdict.only()["bytes"] == 20 * 200
    assert passed_over(verdict) == {"pool": 200}


def test_hosts_pointer_is_passed_over_only_after_an_unload_at_exit(run):
    assert passed_over(run("hook close_at_exit")) == {"shutdown": 0}
    assert run("hook close", status=ERRORS).only()["kind"] == "dangling"


def test_plugins_own_loss_is_an_error_after_an_unload_at_exit(run):
    assert run("init_losing_block close_at_exit", status=ERRORS).lost == (300, 1)


@pytest.mark.parametrize("steps", ["init_table", "serve repeat answer"])
def test_start_up_is_not_growth(run, steps):
    assert run(steps).findings == []


def test_one_long_call_that_is_all_the_work_can_grow(run):
    finding = run("serve", status=ERRORS).only()

    assert (finding["kind"], finding["bytes"]) == ("growth", 800_000)


def test_advice_on_a_dependencys_constructor_mends_the_loss(plugprof, compile):
    library = compile("exemptions/dependency.c", shared=True, name="libtable.so")

    def plugin(name, *flags):
        return compile("exemptions/dependency.c", "-DUSER", *flags, "-Wl,--no-as-needed", library,
                       shared=True, name=name)

    finding = cycle(plugprof, "-n3", plugin("user.so"), status=ERRORS).only()

    assert finding["bytes"] == 3 * 500
    assert f'dlopen "{library}" with RTLD_NOW | RTLD_NODELETE' in finding["help"]
    assert cycle(plugprof, "-n3", plugin("keeper.so", f'-DKEEP="{library}"')).findings == []


def test_python_keeps_its_immortal_names_but_one_lost_string_is_found(plugprof, compile):
    python = need_python_with_trampolines()
    compile("exemptions/python_extension.c", f"-isystem{python.parents[1]}/include/{python.name}",
            shared=True, name="extension.so")
    script = "import decimal, math, extension\nfor i in range(100): extension.intern(i)\n"

    verdict = check(plugprof, "--", python, "-c", script + "extension.leak(1)", status=ERRORS)

    assert "leak" in functions(verdict.only()["stack"]) and verdict.only()["count"] == 1
    assert list(passed_over(verdict)) == ["runtime_object"]


def test_ruby_keeps_its_objects_but_one_lost_block_is_found(plugprof, compile):
    extension = compile("exemptions/ruby_extension.c", shared=True, name="extension.so")
    # Ruby 3.1 unmaps only half of its pages at exit, and the rest still hold their strings. So the
    # strings are spread over many pages.
    script = """require 'json'
                $all = Array.new(80) { [make_text, Array.new(1000) { Object.new }] }
                JSON.parse('[1]'); leak"""

    verdict = check(plugprof, "--", need("ruby"), "-r", extension, "-e", script, status=ERRORS)

    assert "leak" in functions(verdict.only()["stack"]) and verdict.lost == (200, 1)
    assert passed_over(verdict)["runtime_object"] > 20 * 2000


def test_ruby_garbage_before_a_collection_is_not_growth(plugprof, compile):
    extension = compile("exemptions/ruby_extension.c", shared=True, name="extension.so")
    script = "500.times { make_text; 2000.times {} }"

    verdict = check(plugprof, "--strict", "--", need("ruby"), "-r", extension, "-e", script)

    assert verdict.findings == []


def test_rubys_objects_are_growth_past_what_can_await_collection(plugprof, compile):
    extension = compile("exemptions/ruby_extension.c", shared=True, name="extension.so")
    script = "$all = Array.new(20000) { |i| sleep 0.001 if i % 40 == 0; make_text }"

    verdict = check(plugprof, "--", need("ruby"), "-r", extension, "-e", script)

    assert verdict.only()["kind"] == "growth"


def test_php_leaves_its_hooks_at_shutdown(plugprof):
    verdict = check(plugprof, "--strict", "--", need("php"), "-n", "-dextension=phar", "-r", "")

    assert list(passed_over(verdict)) == ["shutdown"]


def test_postgresql_keeps_compiled_functions_but_lost_blocks_are_found(
        public, unprivileged, compile, tmp_path):
    postgres = Postgres(public)
    extension = compile("exemptions/postgres_extension.c", f"-isystem{postgres.headers}",
                        shared=True)
    calls = {"in_top_context": 1, "in_forgotten_context": 2, "in_own_cache": 5}
    statements = [f"""create function {name}() returns bool as '{extension}' language c;
                      select count({name}()) from generate_series(1, {times});"""
                  for name, times in calls.items()]
    statements += [f"""create function f{i}(n int) returns int language plpgsql as $$
                       declare s int := 0; begin for j in 1..n loop s := s + j; end loop;
                       return s; end $$; select f{i}(3);""" for i in range(10)]
    postgres.create(unprivileged.shell)

    postgres.run(unprivileged, ["check", "--json", "verdict.json"], "\n".join(statements),
                 status=ERRORS)

    verdict = json.loads((tmp_path / "verdict.json").read_text())
    assert {finding["stack"][0]["function"]: finding["bytes"] for plugin in verdict["plugins"]
            for finding in plugin["findings"]} == {name: 200 * n for name, n in calls.items()}
    assert [each["reason"] for each in verdict["passed_over"]] == ["pool"]
