"""Writes the pages that tests/page/page.test.js drives in Chromium, and runs it."""

import pytest
from support import synthetic, tree
from support.programs import need
from support.synthetic import Synthetic, player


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
    made.add(synthetic.BLIND_SPOT, "lost_samples", "samples were lost", 1, synthetic.HAS_CPU)
    return made


def test_page_in_chromium(plugprof, shell, specimen, tmp_path):
    if not (tree.ROOT / "node_modules/playwright-core").exists():
        pytest.skip("playwright-core is not installed; run `npm ci`")
    recordings = dict(player=player(), slower=player(1000), cut=player(), deep=deep(),
                      hostile=synthetic.hostile(), empty=Synthetic(), idle=idle())
    for name, made in recordings.items():
        path = made.save(tmp_path / f"{name}.plugprof")
        if name == "cut":
            path.write_bytes(path.read_bytes()[:-1])
        plugprof.run("export", "-f", "html", path)
    plugprof.run("diff", "--html", "diff.html", "player.plugprof", "slower.plugprof")
    plugprof.record(specimen("strict_host"), "-w0", specimen("split"),
                    options=["--html", "recorded.html"], env={"SPLIT_MS": 20})
    plugprof.run("check", "--html", "checked.html", "--", specimen("strict_host"), "-u", "-w0",
                 specimen("leaky"), status=23)

    result = shell.run(need("node"), "--test-reporter=tap", tree.TESTS / "page/page.test.js",
                       status=None, timeout=600,
                       env={"CHROMIUM": need("chromium"), "HOSTILE_SHOWN": synthetic.HOSTILE_SHOWN})
    assert result.returncode == 0 and "# fail 0" in result.stdout, result.stdout + result.stderr
