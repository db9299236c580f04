"""State that a plugin leaves changed, and descriptors that it must not close."""

import functools
import json
import os
import resource
import sysconfig
from xml.etree import ElementTree

import pytest

from support.programs import compile_program, need
from support.tree import TESTS
from support.verdicts import ERRORS, INCOMPLETE, check, cycle

PYTHON = "/usr/bin/python3"
ENVIRONMENT = {"PLUGIN_MODE": "safe", "LC_ALL": "C"}
CPUS = sorted(os.sched_getaffinity(0))
HARD = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
NICE = os.nice(0)
# For each function of the plugin: the severity, what it changes, and how.
CHANGES = {
    "round_upward": ("error", "the floating-point mode",
                     "from (rounding to nearest) to (rounding upward)"),
    "translate": ("error", "the locale for LC_CTYPE, LC_NUMERIC, LC_TIME and 9 more",
                  'from "C" to "C.UTF-8"'),
    "translate_thread": ("error", "the thread's locale",
                         'from the global one to an object for "C"'),
    "ignore_pipes": ("warning", "the action for SIGPIPE", "from the default to ignored"),
    "block_signals": ("warning", "the signal mask for SIGINT and SIGTERM",
                      "from unblocked to blocked"),
    "run_as_batch": ("warning", "the thread's priority",
                     f"from nice {NICE} to SCHED_BATCH at nice {NICE}"),
    "limit_files": ("warning", "the limit RLIMIT_NOFILE", f"to 200 (hard: {HARD})"),
    "enter_root": ("error", "the working folder", 'to "/"'),
    "hide_files": ("warning", "the umask", "to 077"),
    "set_variable": ("warning", "the environment variable PLUGIN_MODE", 'from "safe" to "fast"'),
    "take_faults": ("error", "the action for SIGSEGV", "to `plugin_handler` in plugin"),
    **({"pin_thread": ("warning", "the thread's affinity", f"to CPU {CPUS[0]}")}
       if len(CPUS) > 1 else {}),
}
RAW_CHANGES = {"the floating-point mode", "the signal mask for SIGINT", "the action for SIGPIPE",
               "the limit RLIMIT_NOFILE", "the umask", "the working folder",
               "the thread's priority"}


@pytest.fixture(scope="session")
def build(public):
    @functools.cache
    def make(source, bits=64, *flags):
        name = "-".join([source, str(bits), *(flag.strip("-").replace("=", "") for flag in flags)])
        shared = source != "host"
        libraries = {"plugin": ["-lm", "-foptimize-sibling-calls"], "host": ["-rdynamic"],
                     "jumping": ["-foptimize-sibling-calls"]}
        return compile_program(public / "state", f"state/{source}.c", *flags,
                               *libraries.get(source, []), shared=shared, bits=bits,
                               name=name + ".so" * shared)
    return make


@pytest.fixture
def run(plugprof, build):
    def verdict(steps, status=0, plugin="plugin", bits=64, options=(), **environment):
        return check(plugprof, "--strict", *options, "--", build("host", bits), build(plugin, bits),
                     *steps.split(), env=ENVIRONMENT | environment, status=status)
    return verdict


def place(finding):
    """The outermost function of the plugin's."""
    own = [frame for frame in finding["stack"] if frame["module"] == finding["stack"][0]["module"]]
    return own[-1]["function"]


def places(verdict):
    return {finding["detail"]: place(finding) for finding in verdict.findings}


def test_each_sort_of_state_is_found_with_its_values_and_its_function(run, bits):
    verdict = run("catch_faults " + " ".join(CHANGES), ERRORS, bits=bits)

    found = {finding["detail"]: finding for finding in verdict.of_kind("state")}
    assert len(verdict.findings) == len(CHANGES), verdict.text
    for function, (severity, what, values) in CHANGES.items():
        assert found[what]["severity"] == severity
        assert values in found[what]["message"] and found[what]["message"] in verdict.text
        assert place(found[what]) == function and found[what]["stack"][0]["line"]
    assert "from `host_handler` in host" in found["the action for SIGSEGV"]["message"]


@pytest.mark.parametrize("first", ["catch_faults", "host_changes_all"])
def test_what_the_plugin_puts_back_is_fine(run, bits, first):
    steps = [name for name in CHANGES if (name, first) != ("translate", "host_changes_all")]

    assert run(f"{first} {' '.join(steps)} unload", bits=bits, TIDY=1).findings == []


@pytest.mark.parametrize("steps", [
    "host_changes_all unload", "call_host unload", "change_own_thread unload", "change_own_process",
    "start_up shut_down unload", "round_in_loop", "exit_in_mid_call"])
def test_change_that_is_not_left_to_the_host_by_the_plugin_is_fine(run, steps):
    assert run(steps).findings == []


def test_change_in_a_parent_is_found_once_and_its_child_may_undo_it(run):
    finding = run("start_up go_on_in_child shut_down", ERRORS).only()

    assert place(finding) == "start_up"


@pytest.mark.parametrize("steps, what", [
    ("+round_upward", "the floating-point mode"), ("enter_root mend_folder", "the working folder"),
    ("catch_faults restore_without_flags", "the action for SIGSEGV"),
    ("end_in_jump unload", "the umask"), ("end_in_jump_to_syscall", "the working folder")])
def test_change_is_found_in_a_thread_before_a_mending_and_in_a_tail_call(run, steps, what):
    finding = run(steps, ERRORS).only()

    assert finding["detail"] == what
    assert place(finding) in steps.lstrip("+").split()


@pytest.mark.parametrize("flags, options", [([], ["--no-patch"]), (["-Wl,-init=ask_kernel"], [])],
                         ids=["no-patch", "own-init"])
def test_unpatched_jump_is_a_blind_spot_only_with_a_suspect_call(plugprof, build, flags, options):
    def run(steps, status):
        return check(plugprof, "--strict", *options, "--", build("host"),
                     build("jumping", 64, *flags), *steps.split(), status=status)

    assert run("close_own ask_kernel catch_faults close_descriptor unload", 0).json["complete"]
    for steps in ["hide_files", "take_descriptor unload read_descriptor", "restore_umask unload"]:
        verdict = run(steps, INCOMPLETE)

        assert "tail_calls" in verdict.blind_spots and verdict.findings == []


def test_change_is_found_in_a_plugin_that_has_no_init(plugprof, build):
    verdict = check(plugprof, "--", build("host"), build("plugin", 64, "-nostartfiles"),
                    "enter_root", status=ERRORS)

    assert place(verdict.only()) == "enter_root"


def test_last_change_of_a_long_loop_is_found(run):
    finding = run("round_in_loop_and_leave", ERRORS).only()

    assert place(finding) == "round_many_times" and "rounding downward" in finding["message"]


def test_value_that_may_be_a_secret_stays_out_of_the_verdict(run):
    verdict = run("set_token", ERRORS)

    assert verdict.only()["detail"] == "the environment variable API_TOKEN"
    assert "hunter2" not in verdict.text + json.dumps(verdict.json)


@pytest.mark.parametrize("when", ["constructor", "used", "destructor"])
def test_change_by_an_instruction_is_found_with_its_function(plugprof, build, bits, when):
    options = ["--strict", "-n2", *["--call", "change"] * (when == "used")]
    tidy = cycle(plugprof, *options, build("raw", bits, f"-DWHEN={when}", "-DTIDY"))
    verdict = cycle(plugprof, *options, build("raw", bits, f"-DWHEN={when}"), status=ERRORS)

    assert tidy.findings == []
    assert places(verdict) == dict.fromkeys(RAW_CHANGES, "change")
    assert all(finding["severity"] != "note" for finding in verdict.findings)
    assert "from (flush-to-zero off) to (flush-to-zero on)" in verdict.text


def test_constructor_that_replaces_the_environment_is_named(plugprof, build):
    verdict = cycle(plugprof, "-n1", build("raw", 64, "-DEMPTIES_ENVIRONMENT"), env=ENVIRONMENT)

    assert "empty_environment" in places(verdict).values()
    assert all("to unset" in finding["message"] for finding in verdict.findings)


def test_instruction_that_the_host_has_too_is_not_blamed_on_the_plugin(plugprof, build):
    def findings(*flags):
        return check(plugprof, "--strict", "--", build("host"), build("raw", 64, *flags),
                     "host_changes_all").findings

    assert findings("-DWHEN=used", "-DTIDY") == []
    assert [finding["severity"] for finding in findings("-DWHEN=used")] == ["note"]


def test_mode_that_the_kernel_gives_a_handler_is_not_blamed_on_the_plugin(plugprof, build):
    verdict = check(plugprof, "--strict", "--", build("host"),
                    build("raw", 64, "-DWHEN=used", "-DTIDY"), "change", "exit_in_handler")

    assert verdict.findings == []


def test_pam_module_may_set_a_session_up(run):
    verdict = run("pam_sm_open_session unload")

    assert verdict.findings == [] and "1 that the plugin was asked for" in verdict.text


def test_host_whose_filter_kills_for_a_query_lives(run, build):
    for steps in ["forbid_queries", f"forbid_queries run_again {build('plugin')}"]:
        verdict = run(f"{steps} run_as_batch unload", INCOMPLETE)

        assert "seccomp" in verdict.blind_spots and "crashed" not in verdict.text


def test_findings_reach_junit_sarif_suppressions_and_baselines(run, tmp_path):
    steps = "enter_root hide_files"
    (tmp_path / "known.supp").write_text("state:enter_root\n")
    first = run(steps, ERRORS, options=["--junit", "out.xml", "--sarif", "out.sarif"])
    (tmp_path / "base.json").write_text(json.dumps(first.json))

    assert "the working folder" in "".join(ElementTree.parse(tmp_path / "out.xml").getroot()
                                           .itertext())
    results = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    assert [result["ruleId"] for result in results] == ["state", "state"]
    assert run(steps, ERRORS, options=["--suppressions", "known.supp"]).only()["detail"] == (
        "the umask")
    later = run(steps + " ignore_pipes", ERRORS, options=["--baseline", "base.json"])
    assert [each["detail"] for each in later.findings if not each["known"]] == [
        "the action for SIGPIPE"]


@pytest.mark.parametrize("steps, function, severity, words, others", [
    ("close_unset", "close_unset", "error", "descriptor 0, which is not its own", []),
    ("silence_output", "silence_output", "error", "descriptor 1, which is not its own", []),
    ("close_under_stream", "close_under_stream", "error", "a second time",
     ["first closed", "opened"]),
    ("take_descriptor read_descriptor", "take_descriptor", "error", "not its own",
     ["used", "opened"]),
    ("take_descriptor close_descriptor", "take_descriptor", "error", "not its own",
     ["closed by its owner", "opened"]),
    ("close_everything", "close_everything", "error", "not its own", ["opened"]),
    ("start_device stop_device open_descriptor stop_device", "stop_device", "warning",
     "may not be its own", ["first closed", "opened"]),
    ("", "close_at_load", "error", "not its own", ["opened"])])
def test_bad_close_is_found_and_its_twin_is_clean(run, bits, steps, function, severity, words,
                                                  others):
    settings = {"plugin": "closing", "bits": bits} | ({} if steps else {"AT_LOAD": 1})

    finding = run(steps, ERRORS, **settings).only()

    assert run(steps, TIDY=1, **settings).findings == []
    assert (finding["kind"], finding["severity"]) == ("bad_close", severity)
    assert place(finding) == function and words in finding["message"]
    assert [stack["label"] for stack in finding.get("stacks", [])] == others


@pytest.mark.parametrize("steps", ["take_descriptor unload", "take_descriptor close_all",
                                   "take_descriptor open_descriptor close_descriptor"])
def test_descriptor_that_is_handed_over_may_be_closed(run, steps):
    assert run(steps, plugin="closing").findings == []


def test_jvms_handler_must_be_put_back(plugprof, shell, build):
    shell.run(need("javac"), "-d", ".", TESTS / "programs/state/Load.java")
    command = "--", need("java"), "-Xshare:auto", "-Xint", "Load", build("native")

    finding = check(plugprof, *command, status=ERRORS).only()

    assert check(plugprof, "--strict", *command, env={"TIDY": 1}).findings == []
    assert finding["detail"] == "the action for SIGSEGV" and "libjvm.so" in finding["message"]
    assert place(finding) == "JNI_OnLoad"


def test_python_extension_is_blamed_for_fast_math_and_its_own_changes(plugprof, shell, compile):
    start_up = shell.run("gcc", "-print-file-name=crtfastmath.o").stdout.strip()
    compile("state/extension.c", f"-isystem{sysconfig.get_path('include')}", start_up, shared=True,
            name="extension.so")
    script = "import extension; extension.scan(); assert float('5e-320') * 2 == 0"

    verdict = check(plugprof, "--", PYTHON, "-c", script, status=ERRORS)

    assert places(verdict) == {"the floating-point mode": "set_fast_math",
                               "the working folder": "scan"}


@pytest.mark.parametrize("name", ["IN_MESSAGE", "IN_TABLE", "IN_CALL"])
def test_extension_was_asked_only_if_it_offers_the_name(plugprof, compile, name):
    compile("state/extension.c", f"-isystem{sysconfig.get_path('include')}", f"-D{name}", "-s",
            shared=True, name="extension.so")

    verdict = check(plugprof, "--", PYTHON, "-c", "import extension; extension.scan()",
                    status=ERRORS if name == "IN_MESSAGE" else 0)

    assert len(verdict.of_kind("state")) == (name == "IN_MESSAGE")
    assert ("that the plugin was asked for" in verdict.text) == (name != "IN_MESSAGE")


@pytest.mark.parametrize("command", [
    [PYTHON, "-c", "import ctypes, locale, os, resource; locale.setlocale(locale.LC_ALL, "
     "'C.UTF-8'); resource.setrlimit(resource.RLIMIT_NOFILE, (99, 99)); os.chdir('/'); "
     "ctypes.CDLL(None).umask(0o77)"],
    ["perl", "-MPOSIX", "-e", "POSIX::setlocale(LC_ALL, 'C.UTF-8'); POSIX::nice(1); "
     "sigprocmask(SIG_BLOCK, POSIX::SigSet->new(SIGINT)); POSIX::close(0)"]],
    ids=["python", "perl"])
def test_what_a_script_asks_for_fails_no_gate(plugprof, command):
    verdict = check(plugprof, "--strict", "--", need(command[0]), *command[1:], env=ENVIRONMENT)

    assert verdict.of_kind("state") + verdict.of_kind("bad_close") == []
    assert "that the plugin was asked for" in verdict.text
