"""Writes the pages that tests/page/ drives in each browser, and runs it."""

import os

import pytest
from support import page_parity, synthetic, tree
from support.programs import need
from support.synthetic import HAS_CHECK, HAS_CPU, HAS_HEAP, RUN_CODEC, Synthetic, player

CHECKED = HAS_CPU | HAS_HEAP | HAS_CHECK
WITH_SOURCE = "--with-source", "--source-dir", "moved"


def deep():
    made = Synthetic()
    made.cpu("host:recurse;" * 30 + "host:left", 6)
    made.cpu("host:recurse;" * 30 + "host:right", 4)
    return made


def idle():
    """Holds 5,000 bytes through eight seconds in which nothing happens."""
    made = Synthetic()
    made.slice(live=5000)
    made.cpu("host:main", 1)
    made.time += 8000 * synthetic.MILLISECOND
    made.slice(live=100)
    made.add(synthetic.BLIND_SPOT, "lost_samples", "samples were lost", 1, HAS_CPU)
    return made


def lines():
    """One function whose costliest line differs with the metric."""
    made = Synthetic(CHECKED)
    made.module("/work.so")
    made.slice()
    made.cpu("host:main@host.c:2;work.so:work@work.c:4", 30)
    made.cpu("host:main@host.c:3;work.so:work@work.c:6", 20)
    del made.numbers[synthetic.FRAME, (("work.so", "work", "work.c", 6),)]  # a second address
    made.cpu("host:main@host.c:3;work.so:work@work.c:6", 20)
    made.cpu("host:main@host.c:4;work.so:work@work.c:9", 1)
    made.heap("host:main@host.c:3;work.so:work@work.c:5", 10, 1000, "work.so")
    made.heap("host:main@host.c:3;work.so:work@work.c:8", 1, 100, "work.so", live=1, leaked=1)
    return made


def large():
    """Long names, many small functions, markers, and two narrow frames deep down."""
    made = Synthetic()
    made.module("/big.so")
    made.module("[jit]", synthetic.GENERATED, name="jit")
    made.slice()
    scope = "clang::CodeGen::(anonymous namespace)::AggregateExpressionEmitter"
    for number in range(450):
        name = f"{scope}::VisitMaterializedTemporary{number}"
        made.cpu((("host", "main", "", 0), ("big.so", name, "CGExprAggregate.cpp", 100)),
                 100 if number < 60 else 1)
    made.cpu("host:main;jit:Managed.Run", 500)
    made.cpu("[truncated];big.so:lost_its_callers", 300)
    chain = "host:main;" + "".join(f"big.so:level{depth};" for depth in range(60))
    made.cpu(chain[:-1], 400)
    made.cpu(chain + "big.so:needle;big.so:leaf", 2)
    made.cpu(chain + "big.so:other;big.so:needle", 1)
    return made


def rebuilt():
    """Two builds of a plugin, one after the other."""
    made = Synthetic()
    for build, blocks in ("old", 3), ("new", 2):
        made.module("/plugin.so", build_id=build, name=build)
        made.heap(f"host:main;{build}:work", blocks, 1000, build, own_peak=blocks)
    return made


def reloaded():
    """Four loads: one leak at the first, and another at the first three."""
    made = Synthetic(CHECKED)
    made.module("/work.so")
    for load in range(1, 5):
        for line, size in [(8, 100)] * (load < 4) + [(5, 600)] * (load == 1):
            made.lose(f"work.so:work@work.c:{line}", "work.so", size, load)
        made.load("work.so", synthetic.UNLOAD)
        if load < 4:
            made.load("work.so")
    return made


def wrapped():
    """Allocates through a wrapper, and through another function of the host."""
    made = Synthetic(HAS_HEAP)
    made.module("/work.so")
    made.heap("host:main;work.so:fill@work.c:5;host:g_malloc0", 3, 1000, "work.so")
    made.heap("host:main;work.so:name@work.c:9;host:intern;host:xstrdup", 2, 100, "work.so")
    return made


def crowded():
    """One leak among 100 plugins, and then a crash."""
    made = Synthetic(CHECKED)
    for number in range(100):
        made.module(f"/p{number}.so")
    made.lose("[truncated];host:call;p7.so:work@work.c:5", "p7.so", 64)
    made.crash(11, "host:main", 0)
    return made


def passed_over():
    """Two losses from start-up, one in a pool, and no other."""
    made = Synthetic(CHECKED)
    made.module("/work.so")
    for line, exemption in enumerate([1, 1, 3], 1):
        made.lose(f"work.so:work@work.c:{line}", "work.so", 64, exemption=exemption)
    return made


def unowned():
    """The host has lost a block, with no plugin on the stack."""
    made = Synthetic(CHECKED)
    made.module("/work.so")
    made.lose("host:forget@host.c:7", "host", 64, kind=60)
    return made


def hung():
    """A thread that waits for itself."""
    made = Synthetic(CHECKED)
    made.module("/work.so")
    made.deadlock("host:main;work.so:work@work.c:5", "waits for <b>")
    return made


def slow_load():
    made = Synthetic()
    made.module("/proxy.so")
    made.module("/libengine.so", synthetic.DEPENDENCY, "proxy.so")
    made.cpu("host:dlopen;libengine.so:[relocating libengine.so];host:lookup", 30)
    made.cpu("host:dlopen;host:call_init;proxy.so:start", 20)
    return made


def crashed():
    made = player(hertz=500)
    made.cpu("[unsampled]", 0, unsampled=300)
    made.crash(11, RUN_CODEC, 0)
    return made


def overhead():
    made = player()
    made.cpu(RUN_CODEC + ";[plugprof]", 250)
    return made


def popular():
    """One function with 40 callers."""
    made = Synthetic()
    for number in range(40):
        made.cpu(f"host:caller{number};host:shared", 100 - number)
    return made


def noisy(step):
    """With the step, one function changes as sampling can, and one by far more."""
    made = Synthetic()
    made.cpu("host:main;host:steady", 1000 + 20 * step)
    made.cpu("host:main;host:slower", 100 + 200 * step)
    return made


def steady():
    """No call stands out."""
    made = Synthetic(HAS_CPU | synthetic.HAS_CALLS)
    made.slice(100)
    made.calls("host:run", {2000: 20, 3000: 1}, 100)
    made.slow_call("host:run", 50, {"host:run": 3})
    return made


def decaying():
    """A quarter of the calls of `run` work on denormal numbers, and none of `mix`."""
    made = Synthetic(HAS_CPU | synthetic.HAS_CALLS)
    made.slice(100)
    made.calls("host:run", {100: 30, 800: 10}, 100, denormal=800)
    made.calls("host:mix", {100: 40}, 100)
    return made


def buried():
    """A leak whose plugin's frame lies under 40 of the host's, and over 40 more. The last of 14
    smaller leaks has seven stacks."""
    made = Synthetic(CHECKED)
    made.module("/work.so")
    made.lose("host:outer;" * 40 + "work.so:work@work.c:5" + ";host:inner" * 40, "work.so", 64)
    for line in range(6, 20):
        made.lose(f"work.so:work@work.c:{line}", "work.so", 30 - line)
    for line in range(31, 37):
        made.finding_stack(f"passed on ({line - 30})", f"host:outer;work.so:share@work.c:{line}")
    return made


def write_source(folder):
    """That of lines(), as an editor on Windows saves it."""
    lines = [f"line {number}" for number in range(1, 30)]
    lines[3], lines[5] = synthetic.HOSTILE.partition("\n")[0], "\tline 6  "
    (folder / "moved").mkdir()
    (folder / "moved/work.c").write_bytes(("\ufeff" + "\r\n".join(lines)).encode())


def write_pages(plugprof, specimen, folder):
    recordings = dict(player=player(), slower=player(1000), cut=player(), deep=deep(), idle=idle(),
                      hostile=synthetic.hostile(), empty=Synthetic(), lines=lines(), large=large(),
                      rebuilt=rebuilt(), reloaded=reloaded(), crashed=crashed(),
                      overhead=overhead(), sampled=player(heap_sample=600),
                      leaking=player(features=CHECKED), wrapped=wrapped(), crowded=crowded(),
                      passed_over=passed_over(), unowned=unowned(), effects=synthetic.effects(),
                      popular=popular(), noisy=noisy(0), noisier=noisy(1), buried=buried(),
                      hung=hung(), steady=steady(), slow_load=slow_load(), decaying=decaying())
    for name, made in recordings.items():
        path = made.save(folder / f"{name}.plugprof")
        if name == "cut":
            path.write_bytes(path.read_bytes()[:-1])
        plugprof.run("export", "-f", "html", path)
    plugprof.run("diff", "--html", "diff.html", "player.plugprof", "slower.plugprof")
    plugprof.run("diff", "--html", "unlike.html", "leaking.plugprof", "crashed.plugprof")
    plugprof.run("diff", "--html", "noise.html", "noisy.plugprof", "noisier.plugprof")
    plugprof.run("export", "-f", "html", "-o", "merged.html", "player.plugprof", "effects.plugprof")
    write_source(folder)
    plugprof.run("export", "-f", "html", "-o", "sourced.html", *WITH_SOURCE, "lines.plugprof")
    plugprof.run("diff", "--html", "sourced-diff.html", *WITH_SOURCE, *["lines.plugprof"] * 2)
    plugprof.record(specimen("strict_host"), "-w0", specimen("split"),
                    options=["--html", "recorded.html", "--with-source"], env={"SPLIT_MS": 20})
    plugprof.run("check", "--html", "checked.html", "--with-source", "-o", "checked.plugprof", "--",
                 specimen("strict_host"), "-u", "-w0", specimen("leaky"), status=23)
    write_gated_page(plugprof, specimen, folder)


def write_gated_page(plugprof, specimen, folder):
    """Against a baseline in which the leak of 1,111 B is in another function."""
    host = specimen("strict_host"), "-u", "-w0", specimen("leaky")
    known = folder / "known.json"
    plugprof.run("check", "--json", known, *host, status=23)
    known.write_text(known.read_text().replace('"leak_direct"', '"mended"'))
    plugprof.run("check", "--baseline", known.name, "--html", "gated.html", *host, status=23)


def write_timed_pages(plugprof, compile):
    command = compile("calls/audio_host.c"), compile("calls/effect.c", shared=True)
    quick = plugprof.record(*command, options=["--calls", "@audio"])
    slow = plugprof.record(*command, options=["--calls", "@audio", "--html", "timed.html"],
                           env={"FAULT": "rebuild_table"})
    plugprof.run("diff", "--html", "timed-diff.html", quick.path, slow.path)
    plugprof.run("check", "--realtime", "@audio", "--html", "realtime.html", *command, status=23,
                 env={"FAULT": "grow_history"})


def write_reports(plugprof, folder):
    """What the pages are compared with. A name begins with that of its recording."""
    reports = {"player-thread": ["--thread", "worker"], "player-time": ["--time", "1:2"],
               "lines-samples": ["-m", "samples"], "checked-leaked_space": ["-m", "leaked_space"],
               "checked-alloc_objects": ["-m", "alloc_objects"]}
    for name, options in reports.items():
        result = plugprof.run("report", "--json", *options, name.partition("-")[0] + ".plugprof")
        (folder / f"{name}.json").write_text(result.stdout)


def test_page_holds_only_the_source_that_is_asked_for(plugprof, tmp_path):
    write_source(tmp_path)
    (tmp_path / "work.c").write_bytes((tmp_path / "moved/work.c").read_bytes())
    export = "export", "-f", "html", "-o", "-", lines().save(tmp_path / "lines.plugprof")

    assert "line 7" not in plugprof.run(*export).stdout
    page = plugprof.run(*export, "--with-source").stdout
    assert '"1":"line 1"' in page and '"line 12"' in page and "line 13" not in page


@pytest.mark.parametrize("options", [[], ["--with-source"]])
def test_page_of_a_cycle_holds_source_if_asked(plugprof, compile, tmp_path, options):
    plugin = compile(tree.TESTS / "specimens/leaky_plugin.c", shared=True)

    plugprof.run("cycle", "--call", "plugin_main", "--html", "cycle.html", *options, plugin,
                 status=23)

    assert ("malloc(1111)" in (tmp_path / "cycle.html").read_text()) == bool(options)


@pytest.mark.parametrize("command, status, remedy", [
    ("export -f folded --with-source x", 2, "-f html"), ("diff --with-source x y", 2, "--html"),
    ("export -f html --source-dir . x", 2, "goes with --with-source"),
    ("record --with-source true", 125, "--html"), ("check --with-source true", 125, "--html")])
def test_source_options_need_a_page(plugprof, command, status, remedy):
    assert remedy in plugprof.run(*command.split(), status=status).stderr


@pytest.mark.long
@pytest.mark.parametrize("browser, program", [("chromium", "chromium-headless-shell"),
                                              ("firefox", "firefox-esr")])
def test_page_in_a_browser(plugprof, shell, compile, specimen, public, tmp_path, browser, program):
    if not (tree.ROOT / "node_modules/puppeteer-core").exists():
        pytest.skip("puppeteer-core is not installed; run `npm ci`")
    # Chromium puts a unix socket under TMPDIR, so that must be short.
    variables = {"BROWSER": browser, browser.upper(): need(program), "TMPDIR": public,
                 "HOSTILE_SHOWN": synthetic.HOSTILE_SHOWN}
    write_pages(plugprof, specimen, tmp_path)
    write_timed_pages(plugprof, compile)
    write_reports(plugprof, tmp_path)
    page_parity.write_cases(plugprof, tmp_path, int(os.environ.get("PAGE_SEED", len(browser))))

    result = shell.run(need("node"), "--test-reporter=tap", tree.TESTS / "page/page.test.js",
                       status=None, timeout=900, env=variables)
    assert result.returncode == 0 and "# fail 0" in result.stdout, result.stdout + result.stderr
