"""The ways in which a host finds, loads and replaces its plugins."""

import shutil

import pytest

from support.programs import need_namespaces
from support.verdicts import check


@pytest.fixture
def host(compile):
    return compile("loading/host.c")


@pytest.fixture
def plugin(compile):
    """Builds the plugin with functions named PREFIX_*."""
    def build(prefix, *flags, name=None, bits=64):
        return compile("loading/plugin.c", f"-DPREFIX={prefix}", *flags, shared=True, bits=bits,
                       name=name or f"{prefix}.so")
    return build


def allocations(recording, prefix):
    return recording.folded("alloc_objects").leaf(f"{prefix}_allocate").total


@pytest.mark.parametrize("name", ["sibling.so", "$ORIGIN/lib/sibling.so"])
def test_sibling_library_is_found_through_the_hosts_path(plugprof, compile, plugin, name):
    host = compile("loading/host.c", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib")
    plugin("sibling", name="lib/sibling.so")

    assert allocations(plugprof.record(host, name, "run"), "sibling") == 110


@pytest.mark.parametrize("how, flags", [
    ("plain", []), ("plain", ["-nostartfiles"]), ("deep", []), ("deep_lazy", ["-Wl,-z,lazy"]),
    ("deep", ["-Wl,-z,now,-z,relro", "-fno-plt"])],
    ids=["plain", "bare", "deep", "deep_lazy", "deep_relro"])
def test_plugin_is_counted_from_its_constructor_on(plugprof, compile, plugin, how, flags, bits):
    recording = plugprof.record(compile("loading/host.c", bits=bits), how,
                                plugin("one", *flags, bits=bits), "run", "close")

    heap = recording.folded("alloc_objects", "--plugin", "one.so")
    assert heap.chain("one_construct", "one_allocate").total == 10
    assert heap.chain("main", "plugin_main", "one_allocate").total == 100


def test_deep_bound_plugin_and_host_free_each_others_blocks(plugprof, compile):
    command = [compile("loading/trading.c"), compile("loading/trading.c", "-DPLUGIN", shared=True)]

    recording = plugprof.record(*command)

    allocated = recording.folded("alloc_space")
    assert allocated.leaf("plugin_trade").total == 100 * 200
    assert allocated.leaf("host_trade").total == 100 * 300
    assert recording.folded("inuse_space").leaf("*_trade").total == 0


def test_plugin_in_its_own_namespace_has_a_cpu_profile_and_is_named(plugprof, host, plugin):
    recording = plugprof.record(host, "namespace", plugin("one"), "run", "close",
                                env={"BURN_MS": 100})

    assert recording.folded().chain("main", "plugin_main", "one_burn").total > 50
    assert allocations(recording, "one") == 0 and "dlmopen" in recording.blind_spots()


def test_allocating_under_the_loaders_lock_does_not_hang(plugprof, compile, plugin):
    recording = plugprof.record(compile("loading/iterating.c"), plugin("one"))

    heap = recording.folded("alloc_objects")
    assert heap.through("main", "allocate_in_callback").total == int(recording.stdout)
    assert allocations(recording, "one") == 50 * 10


def test_libraries_that_libc_reloads_for_itself_harm_nobody(plugprof, compile):
    assert plugprof.record(compile("loading/converters.c")).stdout == "done\n"


def test_threads_that_load_side_by_side_get_a_complete_verdict(plugprof, compile, plugin):
    verdict = check(plugprof, compile("loading/side_by_side.c"), plugin("one", "-nostartfiles"),
                    plugin("two"))

    assert (verdict.blind_spots, verdict.findings) == ([], [])


def test_first_plugin_returning_to_a_shared_address(plugprof, host, plugin):
    one, two = plugin("one"), plugin("two")
    steps = [step for path in (one, two, one) for step in (path, "where", "run", "close")]

    recording = plugprof.record(host, *steps, env={"BURN_MS": 200})

    assert len(set(recording.stdout.split())) == 1
    assert (allocations(recording, "one"), allocations(recording, "two")) == (220, 110)
    samples = recording.folded()
    assert samples.through("one_burn").total == pytest.approx(400, rel=0.2)
    assert samples.through("two_burn").total == pytest.approx(200, rel=0.2)


def record_with_pause(plugprof, command, during_pause):
    process = plugprof.start("record", "-o", "run.plugprof", *command, env={"BURN_MS": 100})
    assert process.read_line() == "ready\n"
    during_pause()
    process.finish(input="\n")
    return plugprof.open("run.plugprof")


@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_loaded_plugin_keeps_its_names_when_its_file_changes(plugprof, host, plugin, change):
    old, new = plugin("old"), plugin("new")

    recording = record_with_pause(plugprof, [host, old, "wait", "run"],
                                  old.unlink if change == "deleted" else lambda: new.replace(old))

    assert allocations(recording, "old") == 110
    assert recording.folded().through("old_burn").total > 50


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build_id", "no_build_id"])
def test_plugin_overwritten_between_loads_has_both_sets_of_names(plugprof, host, plugin, flags):
    old, new = plugin("old", *flags), plugin("new", *flags)

    recording = record_with_pause(plugprof, [host, old, "run", "close", "wait", old, "run"],
                                  lambda: shutil.copyfile(new, old))

    assert (allocations(recording, "old"), allocations(recording, "new")) == (110, 110)
    samples = recording.folded()
    assert samples.through("old_burn").total > 50 and samples.through("new_burn").total > 50


def test_recording_needs_no_binaries(plugprof, host, plugin):
    one = plugin("one")
    recording = plugprof.record(host, one, "run", "close", env={"BURN_MS": 100})
    before = recording.report()

    host.unlink()
    one.unlink()

    assert recording.report() == before
    assert "one_burn" in before and "plugin.c:" in before


def test_names_come_from_the_file_that_the_host_sees(any_user, host, plugin):
    outer, inner = plugin("outer", name="a/plugin.so"), plugin("inner", name="b/plugin.so")
    script = f"mount --bind {inner.parent} {outer.parent} && exec {host} {outer} run close"

    recording = any_user.record(*need_namespaces(any_user.shell), "sh", "-c", script,
                                env={"BURN_MS": 100})

    assert allocations(recording, "inner") == 110
    assert recording.folded().through("inner_burn").total > 50


@pytest.mark.parametrize("steps", [["run"], ["run", "close"]], ids=["together", "in_turn"])
def test_thousand_plugins(plugprof, host, plugin, tmp_path, steps):
    one = plugin("one")
    copies = [shutil.copy(one, tmp_path / f"copy{number}.so") for number in range(1000)]
    limited = ["sh", "-c", 'ulimit -Sn 1024 && exec "$@"', "sh", plugprof.program]

    plugprof.shell.run(*limited, "record", "-o", "run.plugprof", host,
                       *(step for copy in copies for step in (copy, *steps)))

    recording = plugprof.open("run.plugprof")
    assert allocations(recording, "one") == 1000 * 110
    assert recording.folded("alloc_objects", "--plugin", "copy999.so").total == 110


def test_second_mapping_of_some_code_leaves_its_neighbours_alone(plugprof, compile):
    recording = plugprof.record(compile("loading/excerpt.c"), options=["--no-heap"])

    counting = recording.folded().leaf("count_down")
    assert counting.through("__libc_start_main*", "main").total == counting.total > 0
