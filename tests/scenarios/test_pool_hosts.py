"""Real hosts that hand out memory from pools. These are the recipes of docs/memory.md."""

import json
import os
import shlex
import sys
import sysconfig
from pathlib import Path

import pytest

from support.injection import injected
from support.programs import need, need_library, need_ptrace
from support.running import wait_until
from support.runtimes import need_free_threaded_python
from support.servers import Nginx, Postgres
from support.verdicts import ERRORS, INCOMPLETE, check, cycle, functions

RECORD = ["record", "--no-cpu", "--allocators", "auto", "-o", "run.plugprof"]
CHECK = ["check", "--strict", "--json", "verdict.json"]


def figures(recording, function):
    """The blocks and bytes that a function allocated, and its bytes live at the end."""
    return tuple(recording.folded(metric).leaf(function).total
                 for metric in ("alloc_objects", "alloc_space", "inuse_space"))


def faults(folder):
    """The bytes of all errors and warnings, by the plugin's innermost function."""
    found = {}
    for plugin in json.loads((folder / "verdict.json").read_text())["plugins"]:
        for finding in plugin["findings"]:
            if finding["severity"] != "note":
                name = functions(frame for frame in finding["stack"]
                                 if plugin["path"].endswith(frame["module"]))[0]
                found[name] = found.get(name, 0) + finding["bytes"]
    return found


@pytest.fixture(scope="module")
def postgres(public):
    return Postgres(public)


@pytest.fixture(scope="module")
def nginx(public):
    return Nginx(public)


def calls_of(extension):
    return f"""create or replace function work(int) returns int as '{extension}' language c;
               create or replace function fail() returns int as '{extension}' language c;
               select fail();
               select sum(work(i)) from generate_series(1, 1000) i;"""


def test_postgresql_leak_is_counted_and_found(postgres, unprivileged, compile, tmp_path):
    extension = compile("memory/postgres_extension.c", f"-isystem{postgres.headers}", "-DLEAK",
                        shared=True)
    postgres.create(unprivileged.shell)

    _, answers = postgres.run(unprivileged, RECORD, calls_of(extension))
    postgres.run(unprivileged, CHECK, calls_of(extension), status=ERRORS)

    assert answers.stdout == "2893\n" and "invalid memory alloc request" in answers.stderr
    recording = unprivileged.open("run.plugprof")
    assert figures(recording, "remember") == (1000, 200_000, 200_000)
    assert figures(recording, "per_row") == (2000, 20_100_000, 0)
    assert figures(recording, "in_child_context") == (1000, 300_000, 0)
    assert recording.folded("alloc_objects").through("work").total == 4000
    assert faults(tmp_path) == {"remember": 200_000}


def test_postgresql_clean_extensions_have_no_finding(postgres, unprivileged, compile, tmp_path):
    extension = compile("memory/postgres_extension.c", f"-isystem{postgres.headers}", shared=True)
    postgres.create(unprivileged.shell)

    result, answers = postgres.run(unprivileged, CHECK, calls_of(extension) + """
        create extension hstore;
        create extension pg_trgm;
        create table t as select i::text || ' word' as w, hstore('key', i::text) as h
            from generate_series(1, 1000) i;
        create index on t using gin (w gin_trgm_ops);
        create index on t using gist (h);
        select count(*) from t where h @> 'key=>7' or w % '8 word' and w like '8 %';""")

    assert answers.stdout == "2893\n2\n"
    assert faults(tmp_path) == {}
    assert "hstore.so" in result.stderr and "pg_trgm.so" in result.stderr


def test_running_postgresql_backend_shows_its_growth(postgres, unprivileged, compile):
    need_ptrace(of_strangers=True)
    extension = compile("memory/postgres_extension.c", f"-isystem{postgres.headers}", "-DLEAK",
                        shared=True)
    shell = unprivileged.shell
    postgres.create(shell)

    with postgres.serving(shell) as server:
        session = shell.start(*postgres.client(shell), "-qAtX")

        def ask(statements):
            os.write(session.stdin.fileno(), f"{statements}\n".encode())
            return int(session.read_line())

        assert ask(calls_of(extension)) == 2893
        with injected(unprivileged, ask("select pg_backend_pid();"),
                      "--allocators", "auto") as recording:
            assert ask(calls_of(extension)) == 2893
        assert ask(calls_of(extension)) == 2893
        session.finish(input="")

    server.finish()
    assert figures(recording, "remember") == (1000, 200_000, 200_000)
    assert "remember" in recording.stderr


def test_running_nginx_workers_show_their_growth(nginx, unprivileged, compile):
    need_ptrace(of_strangers=True)
    module = compile("memory/nginx_module.c", *nginx.flags, "-DLEAK", shared=True)
    shell = unprivileged.shell

    with nginx.serving(shell, module) as server:
        children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
        wait_until(lambda: len(children.read_text().split()) == 2, "the workers")
        nginx.request(shell, 10)
        with injected(unprivileged, server.pid, "--children", "--allocators", "auto") as recording:
            nginx.request(shell, 100)
        nginx.request(shell, 10)

    assert "[alert]" not in server.finish().stderr
    assert figures(recording, "remember") == (100, 20_000, 20_000)


def test_nginx_workers_leak_is_counted_and_found(nginx, unprivileged, compile, tmp_path):
    module = compile("memory/nginx_module.c", *nginx.flags, "-DLEAK", shared=True)

    nginx.run(unprivileged, RECORD, module, 100)
    nginx.run(unprivileged, CHECK, module, 100, status=ERRORS)

    recording = unprivileged.open("run.plugprof")
    assert figures(recording, "remember") == (100, 20_000, 20_000)
    assert figures(recording, "per_request") == (200, 2_010_000, 0)
    assert figures(recording, "through_wrapper") == (100, 7700, 0)
    assert faults(tmp_path) == {"remember": 20_000}


def test_nginx_clean_module_has_no_finding(nginx, unprivileged, compile, tmp_path):
    nginx.run(unprivileged, CHECK, compile("memory/nginx_module.c", *nginx.flags, shared=True), 100)

    assert faults(tmp_path) == {}


@pytest.fixture
def apr(shell, compile):
    """`apr(*flags)` is the command of a host and its plugin."""
    flags = shlex.split(shell.run(need("apr-1-config"), "--includes", "--link-ld").stdout)
    return lambda *more: [compile("memory/apr_host.c", *flags),
                          compile("memory/apr_plugin.c", *flags, *more, shared=True)]


def test_apr_leak_is_counted_and_found(apr, plugprof, tmp_path):
    command = apr("-DLEAK")

    recording = plugprof.record(*command, options=["--no-cpu", "--allocators", "apr"])
    plugprof.run(*CHECK, "--", *command, status=ERRORS)

    assert figures(recording, "remember") == (1000, 200_000, 200_000)
    assert figures(recording, "per_request") == (2000, 20_100_000, 0)
    assert figures(recording, "in_child_pool") == (1000, 300_000, 0)
    assert recording.folded("mapped_space").through("handle").total == 0
    assert faults(tmp_path) == {"remember": 200_000}


def test_apr_clean_plugin_has_no_finding(apr, plugprof):
    assert check(plugprof, "--strict", "--", *apr()).findings == []


def test_record_names_the_option_when_it_sees_a_pool(apr, plugprof):
    recording = plugprof.record(*apr("-DLEAK"), options=["--no-cpu"])

    assert recording.blind_spots() == {"pool_allocator"}
    assert "APR's pools" in recording.stderr and "--allocators auto" in recording.stderr
    assert figures(recording, "remember") == (0, 0, 0)


@pytest.fixture
def python(compile):
    """`python(*flags)` builds the extension, and is the command that calls it 1,000 times.

    A thread makes the calls. Debian's Python is no PIE, so its first thread's blocks have low
    addresses, and now and then one of its numbers seems to point to one."""
    def command(*flags, options=()):
        compile("memory/python_extension.c", f"-isystem{sysconfig.get_path('include')}", *flags,
                shared=True, name="extension.so")
        return [sys.executable, *options, "-c", "import sys; sys.path.append('.')\n"
                "import extension, threading\n"
                "def call():\n for i in range(1000): extension.work(i)\n"
                "thread = threading.Thread(target=call); thread.start(); thread.join()"]
    return command


def test_python_leak_is_counted_and_found(python, plugprof, tmp_path):
    command = python("-DLEAK")

    recording = plugprof.record(*command, options=["--no-cpu", "--allocators", "auto"])
    result = plugprof.run(*CHECK, "--", *command, status=ERRORS)

    assert figures(recording, "remember") == (1000, 200_000, 200_000)
    assert faults(tmp_path) == {"remember": 200_000}
    assert "PYTHONMALLOC=malloc" in result.stderr and "PYTHONMALLOC=malloc" in recording.report()


def test_python_clean_extension_has_no_finding(python, plugprof, tmp_path):
    plugprof.run(*CHECK, "--", *python())

    assert faults(tmp_path) == {}


@pytest.mark.parametrize("options, env", [(["-E"], {}), ([], {"PYTHONMALLOC": "pymalloc"})],
                         ids=["ignored", "set_by_the_user"])
def test_python_that_keeps_its_allocator_is_not_called_clean(python, plugprof, options, env):
    verdict = check(plugprof, "--", *python("-DLEAK", options=options), env=env, status=INCOMPLETE)

    assert verdict.blind_spots == ["pool_allocator"]


@pytest.mark.parametrize("options, env", [(["-X", "dev"], {}), ([], {"PYTHONDEVMODE": "1"})],
                         ids=["option", "variable"])
def test_python_in_development_mode_keeps_its_own_checks(plugprof, options, env):
    # Its debug hooks fill a new block with this byte.
    script = ("import ctypes; take = ctypes.pythonapi.PyMem_Malloc\n"
              "take.restype = ctypes.c_void_p\n"
              "assert ctypes.string_at(take(1), 1) == b'\\xcd'; open('ran', 'w').close()")
    verdict = check(plugprof, "--", sys.executable, *options, "-c", script, env=env,
                    status=INCOMPLETE)

    assert (plugprof.shell.folder / "ran").exists()
    assert verdict.blind_spots == ["pool_allocator"] and "development mode" in verdict.text


def test_free_threaded_python_runs_and_is_not_called_clean(plugprof, compile, tmp_path):
    python = need_free_threaded_python()
    compile("memory/python_extension.c", f"-isystem{python.parents[1]}/include/{python.name}",
            "-DLEAK", shared=True, name="extension.so")
    script = "import extension; extension.work(1); open('ran', 'w').close()"
    verdict = check(plugprof, "--", python, "-c", script, status=INCOMPLETE)

    assert (tmp_path / "ran").exists()
    assert verdict.blind_spots == ["pool_allocator"] and "free-threaded" in verdict.text


def test_free_threaded_child_of_another_python_runs(plugprof):
    script = "import subprocess, sys; subprocess.run([sys.argv[1], '-c', 'print(1)'], check=True)"
    recording = plugprof.record(sys.executable, "-c", script, need_free_threaded_python(),
                                options=["--allocators", "auto"])

    assert recording.stdout == "1\n"


def test_python_sees_no_allocators_variable(plugprof):
    script = "import os; print({'PYTHONMALLOC', 'USE_ZEND_ALLOC'} & set(os.environ))"
    recording = plugprof.record(sys.executable, "-c", script, options=["--allocators", "auto"])

    assert recording.stdout == "set()\n"


def test_getenv_works_before_the_agent_is_relocated(plugprof, compile):
    library = compile("memory/early_getenv.c", "-Wl,-z,now", shared=True)
    host = compile("memory/early_getenv.c", "-DHOST", "-Wl,--no-as-needed", library, name="host")

    assert plugprof.record(host).stdout == "42\n"


def test_arenas_that_libpython_leaves_at_each_unload_are_found(plugprof):
    library = need_library(sysconfig.get_config_var("INSTSONAME"))
    verdict = cycle(plugprof, "-n", "3", "--call", "Py_Initialize", "--call", "Py_Finalize",
                    library, status=ERRORS)

    assert sum(finding["bytes"] for finding in verdict.of_kind("mapping")) >= 3 * (256 << 10)
    # From 3.10 on, its index of the arenas is lost with them: three nodes of 128 KiB.
    assert sum(finding["bytes"] for finding in verdict.of_kind("heap")) >= \
        (sys.version_info >= (3, 10)) * 3 * 3 * (128 << 10)
    assert "Set PYTHONMALLOC=malloc" in verdict.text


def test_gslice_leak_is_found(plugprof, compile, tmp_path):
    glib = ["-Wl,--no-as-needed", need_library("libglib-2.0.so.0")]
    plugin = compile("memory/runtime_blocks.c", *glib, shared=True)

    result = plugprof.run(*CHECK, "--", compile("loading/host.c", *glib), plugin, "run", "close",
                          status=ERRORS)

    assert faults(tmp_path) == {"remember": 20_000}
    assert "G_SLICE=always-malloc" in result.stderr


@pytest.fixture
def php(compile):
    plugin = compile("memory/php_blocks.c", shared=True)
    return [need("php"), "-n", "-dextension=ffi", "-r",
            f"FFI::cdef('void plugin_main(void);', '{plugin}')->plugin_main();"]


def test_php_blocks_are_counted_and_end_with_the_request(php, plugprof):
    recording = plugprof.record(*php, options=["--no-cpu", "--allocators", "auto"])

    assert figures(recording, "from_bin") == (100, 5600, 0)
    assert figures(recording, "resized_array") == (200, 530_700, 0)
    assert figures(recording, "left_to_php") == (100, 1000, 0)


def test_what_php_frees_after_a_request_is_no_leak(php, plugprof):
    verdict = check(plugprof, "--strict", "--plugin", "php_blocks.so", "--", *php)

    assert verdict.findings == []
    assert "USE_ZEND_ALLOC=0" in verdict.text


def test_php_leftovers_are_lost_if_the_user_turns_its_allocator_off(php, plugprof, tmp_path):
    verdict = check(plugprof, "--plugin", "php_blocks.so", "--", *php, env={"USE_ZEND_ALLOC": "0"},
                    status=ERRORS)

    assert faults(tmp_path) == {"left_to_php": 1000}
    assert verdict.blind_spots == []


def test_php_still_enforces_its_memory_limit(plugprof):
    result = plugprof.run(*RECORD, "--", need("php"), "-n", "-dmemory_limit=4M", "-r",
                          "$text = str_repeat('x', 8 << 20);", status=255)

    assert "Allowed memory size of 4194304 bytes exhausted" in result.stdout
