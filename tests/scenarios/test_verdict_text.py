"""The text of a verdict stays readable with many plugins, and with long stacks."""

import signal

import pytest

from support.synthetic import HAS_CHECK, HAS_HEAP, Synthetic


def with_plugins(count):
    made = Synthetic(HAS_HEAP | HAS_CHECK)
    for number in range(count):
        made.module(f"/p{number}.so")
    return made


@pytest.fixture
def verdict(plugprof, tmp_path):
    def text(made):
        report = plugprof.open(made.save(tmp_path / "made.plugprof")).report()
        return report.partition("Left behind at unload\n")[2].partition("How it ended")[0]
    return text


def test_clean_plugins_share_one_line(verdict):
    made = with_plugins(100)
    made.lose("p7.so:work@work.c:5", "p7.so", 64)

    assert verdict(made).strip().splitlines()[-3:] == [
        "p7.so: 1 load, never unloaded: 1 error; 64 B in 1 block lost",
        "p0.so, p1.so, p2.so and 96 more: no findings",
        "verdict: 1 error in 100 plugins"]


def test_finding_of_many_plugins_is_shown_once(verdict):
    made = with_plugins(10)
    for number in range(10):
        made.lose(f"p{number}.so:init@common.c:5", f"p{number}.so", 100)
    made.lose("p9.so:init@common.c:6", "p9.so", 1)

    text = verdict(made)

    assert text.count("init  common.c:5") == text.count("init  common.c:6") == 1
    assert "also: 9 more findings like it, of 900 B, in p1.so, p2.so, p3.so and 6 more" in text
    assert "verdict: 11 errors in 10 plugins" in text


def test_many_faulty_plugins_each_show_their_largest_findings(verdict):
    made = with_plugins(40)
    for number in range(40):
        for line in range(1, 6):
            made.lose(f"p{number}.so:work@p{number}.c:{line}", f"p{number}.so", line)

    text = verdict(made)

    assert all(f"p{number}.c:5: error" in text for number in range(40))
    assert text.count(": error: ") == 80 and "and 120 less severe findings" in text


@pytest.mark.parametrize("depth", [10, 11, 12, 13, 40])
@pytest.mark.parametrize("frame, shown", [("work@work.c:5", "work  work.c:5"),
                                          ("work", "work  p0.so")])
def test_deep_stack_shows_the_plugins_frame(verdict, depth, frame, shown):
    made = with_plugins(1)
    made.lose([*(f"p0.so:outer{i}" for i in range(20)), f"p0.so:{frame}",
               *(f"host:inner{i}" for i in range(depth))], "p0.so", 64)

    lines = [line.strip() for line in verdict(made).splitlines() if line.startswith("      ")]

    gaps = [int(line.split()[1]) for line in lines if line.startswith("... ")]
    assert shown in lines and lines[0] == f"inner{depth - 1}  host" and len(lines) == 13
    assert len(lines) - len(gaps) + sum(gaps) == 21 + depth


def test_cut_stack_is_marked(verdict):
    made = with_plugins(1)
    made.lose("[truncated];host:call;p0.so:work@work.c:5", "p0.so", 64)

    assert "work  work.c:5\n      [truncated]  (callers unknown)\n" in verdict(made)


@pytest.mark.parametrize("plugins", [1, 9])
def test_crash_is_not_called_no_findings(verdict, plugins):
    made = with_plugins(plugins)
    made.crash(signal.SIGSEGV, "host:main", 0)

    text = verdict(made)

    assert "no findings" not in text and "verdict: the host crashed" in text
