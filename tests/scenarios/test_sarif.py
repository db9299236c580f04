"""`check --sarif` and `cycle --sarif`."""

import json

import pytest
from support import tree
from support.programs import need
from support.verdicts import ERRORS, INCOMPLETE

PLUGIN = """#include <stdlib.h>
void *volatile block;
void run(void) {
    block = malloc(100);
    block = 0;
}
"""


@pytest.fixture
def validate(shell):
    if not (tree.ROOT / "node_modules/@microsoft/jest-sarif").exists():
        pytest.skip("jest-sarif is not installed; run `npm ci`")
    return lambda text, **options: shell.run(need("node"), tree.TESTS / "page/sarif-schema.js",
                                             input=text, **options)


@pytest.fixture
def sarif(plugprof, validate, tmp_path):
    """Runs a command, and returns the one run of its log once that has passed the schema."""
    def run(subcommand, *arguments, status=ERRORS):
        plugprof.run(subcommand, "--sarif", "verdict.sarif", *arguments, status=status)
        text = (tmp_path / "verdict.sarif").read_text()
        validate(text)
        return json.loads(text)["runs"][0]
    return run


@pytest.fixture
def leak_at(shell, tmp_path):
    def build(path, *flags):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(("\n" if "-DMOVED" in flags else "") + PLUGIN)
        shell.run("gcc", "-shared", "-fPIC", *flags, path, "-o", "leak.so")
        return "--call=run", "./leak.so"
    return build


def place(run):
    [result] = run["results"]
    return result["locations"][0]["physicalLocation"]


def test_validator_refuses_a_wrong_log(validate):
    validate(json.dumps({"version": "2.1.0", "runs": [{"results": []}]}), status=1)


def test_finding_is_on_its_line_relative_to_the_checkout(sarif, leak_at, tmp_path):
    (tmp_path / ".git").mkdir()
    run = sarif("cycle", *leak_at("my src/a#1.c", "-g"))

    assert place(run) == {"artifactLocation": {"uri": "my%20src/a%231.c", "uriBaseId": "SRCROOT"},
                          "region": {"startLine": 4}}
    assert run["originalUriBaseIds"]["SRCROOT"]["uri"] == tmp_path.as_uri() + "/"
    assert (run["results"][0]["ruleId"], run["results"][0]["level"]) == ("heap", "error")
    assert "100 B lost" in run["results"][0]["message"]["text"]
    assert run["invocations"][0]["executionSuccessful"]


def test_source_root_decides_which_paths_are_relative(sarif, leak_at, tmp_path):
    plugin = leak_at("src/a.c", "-g")

    assert place(sarif("cycle", "--source-root=src", *plugin))["artifactLocation"]["uri"] == "a.c"
    assert place(sarif("cycle", "--source-root=sr", *plugin))["artifactLocation"] == {
        "uri": (tmp_path / "src/a.c").as_uri()}


def test_finding_without_a_line_is_on_its_library(sarif, leak_at):
    assert place(sarif("cycle", "--source-root=.", *leak_at("a.c"))) == {
        "artifactLocation": {"uri": "leak.so", "uriBaseId": "SRCROOT"}, "region": {"startLine": 1}}


def test_fingerprint_survives_moved_lines(sarif, leak_at):
    first, moved = (sarif("cycle", *leak_at("a.c", "-g", *flags)) for flags in ([], ["-DMOVED"]))

    assert place(moved)["region"] == {"startLine": 5}
    assert first["results"][0]["partialFingerprints"] == moved["results"][0]["partialFingerprints"]


def test_github_gets_a_fingerprint_and_a_path_for_each_line(sarif, shell, tmp_path):
    (tmp_path / "a.c").write_text(
        "#include <stdlib.h>\nvoid *volatile block;\nstatic void lose(void) {\n"
        "block = malloc(100);\nblock = malloc(200);\nblock = 0; }\nvoid run(void) { lose(); }\n")
    shell.run("gcc", "-g", "-shared", "-fPIC", "a.c", "-o", "leak.so")
    results = sarif("cycle", "--call=run", "./leak.so")["results"]
    found = {result["partialFingerprints"]["primaryLocationLineHash"].split(":")[1]: [
        step["location"]["physicalLocation"]["region"]["startLine"]
        for step in result["codeFlows"][0]["threadFlows"][0]["locations"]] for result in results}

    assert found == {"1": [7, 4], "2": [7, 5]}


def test_second_stack_is_a_related_location_that_the_message_links_to(sarif, specimen):
    run = sarif("check", specimen("strict_host"), "-u", "-w0", specimen("lazy_destroyed"))
    result = next(each for each in run["results"] if each["ruleId"] == "teardown_order")

    assert result["relatedLocations"][0]["id"] == 1 and "[here](1)" in result["message"]["text"]
    assert len(result["codeFlows"]) == 2


def test_findings_of_a_failed_host_reach_github(sarif, specimen):
    run = sarif("check", "sh", "-c", '"$@"; exit 3', "sh", specimen("strict_host"), "-u", "-w0",
                specimen("leaky"), status=3)
    [invocation] = run["invocations"]

    assert run["results"] and invocation["executionSuccessful"]
    assert "status 3" in invocation["toolExecutionNotifications"][0]["message"]["text"]


def test_known_finding_stays_in_the_log(sarif, plugprof, leak_at):
    plugin = leak_at("a.c", "-g")
    plugprof.run("cycle", "--json", "known.json", *plugin, status=ERRORS)
    [result] = sarif("cycle", "--baseline", "known.json", *plugin, status=0)["results"]

    assert result["baselineState"] == "unchanged"


def test_each_result_names_its_rule(sarif, specimen):
    run = sarif("check", specimen("strict_host"), "-p", "-u", "-w0", specimen("leaky"))
    rules = [rule["id"] for rule in run["tool"]["driver"]["rules"]]

    assert sorted(rules) == ["fd", "heap", "mapping", "tls_key"]
    assert all(rule["fullDescription"]["text"] and rule["help"]["text"]
               for rule in run["tool"]["driver"]["rules"])
    assert all(rules[result["ruleIndex"]] == result["ruleId"] for result in run["results"])


@pytest.mark.parametrize("host, status, reason", [("true", INCOMPLETE, "nothing was checked"),
                                                  ("false", 1, "status 1")])
def test_run_that_checked_nothing_is_not_a_success(sarif, host, status, reason):
    [invocation] = sarif("check", host, status=status)["invocations"]

    assert not invocation["executionSuccessful"]
    assert reason in invocation["toolExecutionNotifications"][0]["message"]["text"]
