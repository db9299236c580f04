"""References that a plugin takes and loses, in real hosts. Each plugin has a clean twin."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.programs import need
from support.running import wait_until
from support.servers import is_listening, unpacked
from support.tree import TESTS, run_tool
from support.verdicts import ERRORS, INCOMPLETE, check, cycle, functions

SOURCES = TESTS / "programs/references"
PYTHON = "/usr/bin/python3"
NAMED = ["--ref-function", "object_ref", "--unref-function", "object_unref:2"]


def assert_taken_at(verdict, source, comment, count):
    """The one error is that many references, taken at the line with this comment."""
    [line] = [number for number, text in enumerate((SOURCES / source).read_text().splitlines(), 1)
              if f"/* {comment} */" in text]
    [finding] = [each for each in verdict.findings if each["severity"] == "error"]
    frame = next(each for each in finding["stack"] if (each.get("file") or "").endswith(source))

    assert (finding["kind"], finding["count"], frame["line"]) == ("reference", count, line)
    assert f"{count} references never dropped" in verdict.text
    return finding


def flags_of(package):
    if subprocess.run([need("pkg-config"), "--exists", package]).returncode:
        pytest.skip(f"the headers of {package} are not installed")
    return run_tool("pkg-config", "--cflags", "--libs", package).split()


@pytest.fixture
def pipeline(plugprof, compile):
    element = compile("references/element.c", *flags_of("gstreamer-base-1.0"), shared=True,
                      name="elements/libgstcounted.so")
    stock = run_tool("pkg-config", "--variable=pluginsdir", "gstreamer-1.0").strip()
    (element.parent / "libgstcoreelements.so").symlink_to(Path(stock, "libgstcoreelements.so"))
    command = ["env", f"GST_PLUGIN_SYSTEM_PATH={element.parent}", "GST_REGISTRY=registry",
               need("gst-launch-1.0"), "-q", "fakesrc", "num-buffers=50", "sizetype=fixed",
               "sizemax=10000", *"! counted ! queue ! fakesink".split()]
    plugprof.shell.run(*command)
    return lambda fault, status: check(plugprof, "--", "env", f"FAULT={fault}", *command,
                                       status=status)


def test_element_that_keeps_and_hands_over_buffers_is_clean(pipeline):
    assert pipeline("none", 0).of_kind("reference") == []


def test_lost_buffers_count_against_the_element_and_not_their_source(pipeline):
    verdict = pipeline("buffer", ERRORS)

    finding = assert_taken_at(verdict, "element.c", "takes buffer", 50)
    assert finding in verdict.plugin("libgstcounted.so")["findings"]
    assert 40 * 10000 < finding["bytes"] < 50 * 11000


def test_reference_that_a_library_took_for_the_element_names_the_elements_line(pipeline):
    finding = assert_taken_at(pipeline("peer", ERRORS), "element.c", "takes peer", 50)

    assert "gst_pad_get_peer" in functions(finding["stack"])


def test_jni_global_references(plugprof, compile):
    headers = Path(need("javac")).resolve().parents[1] / "include"
    library = compile("references/jni.c", f"-I{headers}", f"-I{headers}/linux", shared=True)
    plugprof.shell.run("javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", SOURCES / "Counted.java")
    java = ["--", need("java"), "-Xmx32m", "-Xint", "-XX:-UsePerfData", "Counted", library]

    [pins] = check(plugprof, "--show-passed-over", *java, "clean").of_kind("reference")
    assert pins["passed_over"] == "start_up" and "JNI_OnLoad" in functions(pins["stack"])
    assert_taken_at(check(plugprof, *java, "leak", status=ERRORS), "jni.c", "takes object", 100)


@pytest.mark.parametrize("ending", ["", "process.exit()"])
def test_napi_references(plugprof, compile, ending):
    headers = Path(need("node")).resolve().parents[1] / "include/node"
    if not (headers / "node_api.h").exists():
        pytest.skip("Node's headers are not installed")
    addon = compile("references/addon.c", f"-I{headers}", shared=True, name="addon.node")

    def run(leaks, status):
        return check(plugprof, "--", "node", "-e", f"""
            for (let i = 0; i < 100; i++) require("{addon}")({{}}, {leaks}); {ending}""",
                     status=status)

    assert run("false", 0).of_kind("reference") == []
    assert_taken_at(run("true", ERRORS), "addon.c", "takes object", 100)


def redis_program(name):
    """Installing the server's package would start a service."""
    return shutil.which(name) or Path(unpacked("redis", "redis-server", "redis-tools"),
                                      "usr/bin", name)


@pytest.mark.parametrize("leaks", [False, True])
def test_redis_strings(plugprof, compile, leaks):
    shell = plugprof.shell
    server = shell.start(plugprof.program, "check", "--", redis_program("redis-server"),
                         "--port", "0", "--unixsocket", "socket", "--save", "", "--loadmodule",
                         compile("references/module.c", shared=True))
    wait_until(lambda: server.poll() is not None or is_listening(shell.folder / "socket"), "Redis")
    shell.run(redis_program("redis-cli"), "-s", "socket",
              input=f"work word {'leak' * leaks}\n" * 100 + "shutdown nosave\n")
    text = server.finish(ERRORS if leaks else 0).stderr

    assert ("100 references never dropped" in text and "module.c:13" in text) == leaks


@pytest.fixture
def extension(compile):
    headers = run_tool(need(f"{PYTHON}-config"), "--includes").split()
    compile("references/extension.c", *headers, shared=True)


def test_python_functions_that_keep_wrap_or_return_their_argument_are_clean(plugprof, extension):
    verdict = check(plugprof, "--", PYTHON, "-c", """if 1:
        from extension import *
        wrapped = [wrap([i]) for i in range(1000)][::2]
        for i in range(100):
            keep([i]), same([i]), wrap(wrapped), wrap(None)""")

    assert verdict.findings == []


def test_python_functions_that_lose_references_are_named(plugprof, extension):
    verdict = check(plugprof, "--", PYTHON, "-c", """if 1:
        from extension import *
        for i in range(100):
            lose_one([i]), lose_in_tuple([i]), lose_in_array(i, [i]), lose_list([i])""",
                    status=ERRORS)

    counts = {name: finding["count"] for finding in verdict.of_kind("reference")
              for name in functions(finding["stack"]) if name and name.startswith("lose_")}
    # CPython recycles up to 80 lists, with no allocation.
    assert 20 <= counts.pop("lose_list") <= 100
    assert counts == {"lose_one": 100, "lose_in_tuple": 100, "lose_in_array": 100}


@pytest.fixture(params=[64, 32])
def counting_host(compile, request):
    return [compile("references/host.c", "-rdynamic", "-fno-pie", "-no-pie", bits=request.param),
            compile("references/plugin.c", shared=True, bits=request.param)]


def test_named_functions(plugprof, counting_host):
    assert check(plugprof, *NAMED, "--", *counting_host, "0").findings == []
    assert_taken_at(check(plugprof, *NAMED, "--", *counting_host, "1", status=ERRORS),
                    "plugin.c", "takes object", 20)


def test_baseline_compares_references_for_each_load(plugprof, compile):
    library = compile("references/standalone.c", shared=True)

    def run(losses, loads, *options, status):
        return cycle(plugprof, *NAMED, "--call", "work", "-n", str(loads), *options, library,
                     env={"LOSSES": str(losses)}, status=status)

    finding = assert_taken_at(run(4, 6, status=ERRORS), "standalone.c", "takes object", 24)
    assert (finding["loads"], finding["bytes"]) == (6, 2400)
    (plugprof.shell.folder / "verdict.json").rename(plugprof.shell.folder / "known.json")

    run(4, 20, "--baseline", "known.json", status=0)
    assert "it has grown" in run(12, 2, "--baseline", "known.json", status=ERRORS).text


def test_no_patch_says_that_references_are_not_seen(plugprof, counting_host):
    verdict = check(plugprof, "--no-patch", *NAMED, "--", *counting_host, "0", status=INCOMPLETE)

    assert "unpatched_functions" in verdict.blind_spots and "object_" in verdict.text


def test_misspelt_function_leaves_the_verdict_incomplete(plugprof, counting_host):
    verdict = check(plugprof, *NAMED, "--ref-function", "object_reff", "--", *counting_host, "0",
                    status=INCOMPLETE)

    assert "--ref-function object_reff matched no function" in verdict.text


@pytest.mark.parametrize("options, message", [
    (["--ref-function", "f"], "go together"),
    (["--unref-function", "f"], "go together"),
    (["--ref-function", "f:0", "--unref-function", "g"], "is not NAME or NAME:N"),
    (["--ref-function", "f", "--unref-function", "f"], "a second time"),
])
def test_bad_options_are_refused(plugprof, options, message):
    assert message in plugprof.run("check", *options, "--", "true", status=125).stderr
