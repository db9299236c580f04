"""What piles up in a plugin that stays loaded, and memory with no plugin on its stack."""

import functools
import json

import pytest

from support.programs import compile_program
from support.servers import Nginx
from support.verdicts import ERRORS, check, functions

REQUESTS = 300


@pytest.fixture(scope="session")
def built(public):
    folder = public / "growth"
    return functools.cache(lambda bits: (
        compile_program(folder, "growth/host.c", bits=bits),
        compile_program(folder, "growth/plugin.c", shared=True, bits=bits)))


@pytest.fixture
def run(plugprof, built):
    return lambda steps, *options, status=0, bits=64, **env: check(
        plugprof, "--strict", *options, "--", *built(bits), *steps.split(), status=status, env=env)


def amounts(verdict):
    return [(finding["kind"], finding["count"], finding["bytes"]) for finding in verdict.findings]


@pytest.mark.parametrize("function, size, words", [
    ("keep_block", 200, "memory keeps growing"), ("keep_descriptor", 0, "descriptors pile up"),
    ("keep_mapping", 64 << 10, "mappings pile up"), ("keep_thread", 0, "threads pile up"),
    ("keep_unjoined_thread", 0, "threads pile up")])
def test_what_piles_up_is_growth_and_a_bounded_twin_is_not(run, bits, function, size, words):
    verdict = run(function, status=ERRORS, bits=bits)

    assert amounts(verdict) == [("growth", REQUESTS, REQUESTS * size)]
    assert function in functions(verdict.only()["stack"]) and words in verdict.text
    assert f"{REQUESTS} calls into the plugin" in verdict.text
    assert run(function, bits=bits, TIDY=1).of_kind("growth") == []


@pytest.mark.parametrize("steps, count", [
    ("spin keep_block", REQUESTS), ("spin keep_descriptor", REQUESTS),
    ("threads keep_block", 4 * REQUESTS), ("keep_block once save_state", REQUESTS)])
def test_growth_is_found_however_the_host_calls(run, steps, count):
    assert run(steps, status=ERRORS).only()["count"] == count
    assert run(steps, TIDY=1).of_kind("growth") == []


@pytest.mark.parametrize("pause_at", [-1, 2, 90, 160, 290, 0])
def test_pauses_change_no_verdict(run, pause_at):
    assert amounts(run("keep_block", status=ERRORS, PAUSE_AT=pause_at)) == [
        ("growth", REQUESTS, REQUESTS * 200)]
    assert run("fill_cache", PAUSE_AT=pause_at).findings == []


def test_table_that_work_follows_is_not_growth(run):
    assert run("answer once build_table answer").findings == []


def test_generated_suppression_hides_descriptors_that_pile_up(run, tmp_path):
    text = run("keep_descriptor", "--gen-suppressions", status=ERRORS).text
    (tmp_path / "known.supp").write_text(text[text.index("{\n"):text.rindex("}\n") + 2])

    assert run("keep_descriptor", "--suppressions", "known.supp").findings == []


@pytest.mark.parametrize("pool", ["ngx_cycle->pool", "request->pool"])
def test_nginx_cycle_pool_is_judged_before_it_is_destroyed(public, unprivileged, compile, tmp_path,
                                                           pool):
    nginx, requests = Nginx(public), 400
    module = compile("memory/nginx_module.c", *nginx.flags, f"-DCACHE_POOL={pool}", shared=True)
    grows = pool == "ngx_cycle->pool"

    nginx.run(unprivileged, ["check", "--strict", "--json", "verdict.json"], module, requests,
              status=ERRORS if grows else 0)

    [plugin] = json.loads((tmp_path / "verdict.json").read_text())["plugins"]
    assert [(each["kind"], "cache" in functions(each["stack"])) for each in plugin["findings"]] == [
        ("growth", True)] * grows
    # One of the two workers may have had too few requests to show growth.
    assert all(requests / 2 <= each["bytes"] / 256 <= requests for each in plugin["findings"])


def test_hosts_own_loss_is_told_and_fails_no_check(run, bits):
    verdict = run("answer forget", bits=bits)

    unowned = verdict.json["without_plugin"]
    assert (unowned["lost_bytes"], unowned["lost_blocks"]) == (REQUESTS * 120, REQUESTS * 2)
    assert [functions(each["stack"])[0] for each in unowned["findings"]] == ["forget_record"]
    assert verdict.findings == [] and verdict.json["complete"]
    assert "36,000 B lost at forget_record < serve" in verdict.text


@pytest.mark.parametrize("pause_at", [-1, 0])
def test_hosts_own_growth_is_told_and_fails_no_check(run, plugprof, pause_at):
    verdict = run("answer remember", "-o", "run.plugprof", PAUSE_AT=pause_at)

    unowned = verdict.json["without_plugin"]
    assert (unowned["lost_bytes"], unowned["growing_bytes"]) == (0, REQUESTS * 1000)
    assert "300,000 B growing at remember_record" in plugprof.open("run.plugprof").report()


def test_option_shows_the_stacks_of_the_hosts_loss(run):
    assert "forget_record  host.c:" in run("forget", "--show-passed-over").text


def test_nothing_is_said_of_a_clean_host(run):
    verdict = run("answer")

    assert verdict.json["without_plugin"]["findings"] == []
    assert "no plugin on the stack" not in verdict.text
