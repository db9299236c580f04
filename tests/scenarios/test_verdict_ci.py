"""Exit statuses, JUnit and suppressions."""

import re
import shutil
from xml.etree import ElementTree

import pytest

from support.programs import need
from support.verdicts import ERRORS, INCOMPLETE, check, cycle


@pytest.fixture
def leaky(specimen):
    return [specimen("strict_host"), "-p", "-u", "-r3", "-w0", specimen("leaky")]


@pytest.fixture
def suppressing(plugprof, leaky, tmp_path):
    def run(text, status=ERRORS):
        (tmp_path / "known.supp").write_bytes(text.encode())
        return check(plugprof, "--suppressions", "known.supp", *leaky, status=status)
    return run


def entry(*lines):
    return "{\n   name\n" + "".join(f"   {line}\n" for line in lines) + "}\n"


@pytest.mark.parametrize("text, hidden", [
    ("leak:leak_direct\n", 1111), ("# why\nleak:^leak_l*t$", 2000), ("leak:leaky_plugin.c", 5333),
    ("leak:leaky.so", 5333), ("leak:^direct", 0), ("leak:leak_?irect", 0),
    ("\ufeff\r\n  leak : leak_direct \r\n\r\n", 1111),
    (entry("Memcheck:Leak", "fun:malloc", "fun:leak_direct"), 1111),
    (entry("Memcheck:Leak", "match-leak-kinds: definite", "fun:calloc", "fun:leak_?ist"), 2000),
    (entry("Memcheck:Leak", "match-leak-kinds: possible", "..."), 0),
    (entry("Memcheck:Leak", "fun:malloc", "fun:plugin_main"), 0),
    (entry("Memcheck:Leak", "...", "fun:plugin_main"), 5333),
    (entry("Memcheck:Leak", "fun:*alloc", "obj:*/leaky.so"), 5333),
    (entry("Memcheck:Leak", "fun:malloc", "src:leaky_plugin.c:1"), 0),
    (entry("Memcheck:Param", "write(buf)", "...") + entry("Helgrind:Race", "..."), 0)])
def test_suppression_hides_what_it_names(suppressing, text, hidden):
    verdict = suppressing(text)

    assert verdict.lost[0] == 3 * (5333 - hidden)
    assert len(verdict.of_kind("fd")) == 1


def test_each_suppression_counts_what_it_hid(suppressing):
    verdict = suppressing("leak:leak_list\nleak:nothing\nleak:leaky.so\n"
                          "fd:leak_fd\nmapping:leaky\ntls_key:*\n", status=0)

    assert [(use["line"], use["findings"]) for use in verdict.json["suppressions"]] == [
        (1, 1), (2, 0), (3, 3), (4, 1), (5, 1), (6, 1)]
    assert "known.supp:1: 'leak:leak_list' suppressed 1 finding of 6,000 B" in verdict.text


@pytest.mark.parametrize("text, line", [
    ("leak:a\nleek:b\n", 2), ("\n\nleak:\n", 3), ("just words\n", 1), ("leak:a\n}\n", 2),
    ("\n{\n name\n Memcheck:Leak\n fun:a\n", 2), (entry("Memcheck:Leak", "func:a"), 4),
    (entry("Memcheck:Leak"), 4), (entry("fun:a"), 3),
    (entry("Memcheck:Leak", "match-leak-kinds: sure", "..."), 4)])
def test_malformed_suppression_gets_its_line_before_the_host_runs(plugprof, tmp_path, text, line):
    (tmp_path / "bad.supp").write_text(text)
    result = plugprof.run("check", "--suppressions", "bad.supp", "echo", "ran", status=125)

    assert f"bad.supp:{line}: " in result.stderr and result.stdout == ""


@pytest.mark.parametrize("name, strip", [("leaky", False), ("leaky", True), ("lazy_leaked", False),
                                         ("lazy_destroyed", False), ("pinned_unique", False)])
def test_generated_suppressions_hide_everything(plugprof, shell, specimen, tmp_path, name, strip):
    shutil.copytree(specimen(name), tmp_path / "plugins")
    if strip:
        shell.run("strip", *(tmp_path / "plugins").iterdir())
    host = ["--strict", specimen("strict_host"), "-u", "-r3", "-w0", "plugins"]
    text = check(plugprof, "--gen-suppressions", *host, status=ERRORS).text
    (tmp_path / "all.supp").write_text("".join(re.findall(r"^\{\n.*?^\}\n", text, re.M | re.S)))

    assert check(plugprof, "--suppressions", "all.supp", *host).findings == []


@pytest.mark.parametrize("flags", [["-g"], ["-s", "-fno-asynchronous-unwind-tables"]])
def test_generated_suppression_hides_nothing_of_another_library(plugprof, shell, tmp_path, flags):
    (tmp_path / "p.c").write_text("#include <string.h>\nvoid *volatile sink;\n"
                                  'void run(void) { sink = strdup("lost"); sink = 0; }\n')
    for name in "one.so", "two.so":
        shell.run("gcc", "-shared", "-fPIC", *flags, "p.c", "-o", name)
    text = cycle(plugprof, "--gen-suppressions", "--call=run", "./one.so", status=ERRORS).text
    (tmp_path / "one.supp").write_text(re.search(r"^\{\n.*^\}\n", text, re.M | re.S)[0])
    options = "--suppressions=one.supp", "--call=run"

    assert cycle(plugprof, *options, "./one.so").findings == []
    assert cycle(plugprof, *options, "./two.so", status=ERRORS).only()["kind"] == "heap"


def test_generated_suppression_hides_the_limit_on_held_memory(plugprof, leaky, tmp_path):
    host = ["--max-held=1", *leaky]
    verdict = check(plugprof, "--gen-suppressions", *host, status=ERRORS)
    (tmp_path / "all.supp").write_text(re.search(r"^\{\n.*^\}\n", verdict.text, re.M | re.S)[0])

    assert verdict.of_kind("held")
    assert check(plugprof, "--suppressions=all.supp", *host).findings == []


def test_suppressions_pass_to_and_from_memcheck(plugprof, shell, leaky, suppressing, tmp_path):
    memcheck = [need("valgrind"), "--leak-check=full", "--keep-debuginfo=yes"]
    entries = re.compile(r"^\{\n.*?^\}\n", re.M | re.S)
    theirs = shell.run(*memcheck, "--gen-suppressions=all", *leaky).stderr
    ours = check(plugprof, "--gen-suppressions", *leaky, status=ERRORS).text
    (tmp_path / "ours.supp").write_text("".join(entries.findall(ours)))

    assert suppressing("".join(entries.findall(theirs))).lost == (0, 0)
    assert "definitely lost: 0 bytes" in shell.run(*memcheck, "--suppressions=ours.supp",
                                                   *leaky).stderr


def test_junit_has_a_failure_for_each_error_whatever_the_names(plugprof, specimen, tmp_path):
    (tmp_path / "plugins").mkdir()
    shutil.copy(specimen("leaky") / "leaky.so", tmp_path / 'plugins/<a&"\x1b>.so')
    shutil.copy(specimen("clean") / "clean.so", tmp_path / "plugins")
    verdict = check(plugprof, "--junit", "out.xml", specimen("strict_host"), "-u", "-w0", "plugins",
                    status=ERRORS)
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")

    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("7", "6", "0")
    assert len(suite.findall("testcase/failure")) == 6
    assert len(suite.find("testcase[@classname='clean.so']")) == 0
    assert "\x1b" not in verdict.text


def test_junit_has_an_error_for_an_incomplete_verdict(plugprof, tmp_path):
    check(plugprof, "--junit", "out.xml", "true", status=INCOMPLETE)

    assert ElementTree.parse(tmp_path / "out.xml").find(".//error").get("type") == "no_plugin"


def test_failed_host_keeps_its_status_and_its_verdict(plugprof, leaky):
    verdict = check(plugprof, "sh", "-c", '"$@"; exit 3', "sh", *leaky, status=3)

    assert (verdict.json["host_status"], verdict.lost) == (3, (15999, 36))


def test_run_leaves_no_file_behind(plugprof, specimen, tmp_path):
    plugprof.run("cycle", specimen("clean") / "clean.so")

    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("arguments, status, words", [
    (["check"], 125, "name a command"), (["check", "./missing"], 127, "missing"),
    (["check", "--json", "no/such.json", "true"], 125, "no/such.json"),
    (["check", "--suppressions", "missing", "true"], 125, "missing"),
    (["check", "--suppressions", "/dev/zero", "true"], 125, "16 MiB"),
    (["cycle"], 125, "name one library"), (["cycle", "-n0", "libm.so.6"], 125, "-n takes"),
    (["cycle", "./missing.so"], 127, "missing.so"), (["cycle", "missing.so"], 127, "missing.so"),
    (["cycle", "/etc/passwd"], 126, "not a shared library"),
    (["cycle", "/"], 126, "not a shared library"),
    (["cycle", "--call", "nothing", "libm.so.6"], 125, "no function 'nothing'")])
def test_bad_input_names_its_cause(plugprof, arguments, status, words):
    said = plugprof.run(*arguments, status=status).stderr

    assert words in said and "verdict:" not in said
