"""Random recordings and filters, with the tables that the text report gives for them.

tests/page/parity.js compares those with the page's, cell by cell. Each filter is given either to
the command that writes the page, or to the page in its address.
"""

import json
import random
import re
from collections import Counter
from urllib.parse import urlencode

from support import synthetic
from support.synthetic import HAS_CALLS, HAS_CHECK, HAS_CPU, HAS_HEAP, HAS_WALL, Synthetic

MEMORY = 21
THREADS = ["main", "audio", "loader"]
CALLEES = {"host": ["host", "a.so", "b.so", "c.so"], "a.so": ["a.so", "a.so", "c.so", "libc.so"],
           "b.so": ["b.so", "b.so", "dep.so"], "c.so": ["c.so", "libc.so"],
           "dep.so": ["dep.so", "libc.so"], "libc.so": ["libc.so"]}
METRICS = ["cpu", "samples", "wall", "slow_time", "alloc_space", "alloc_objects", "inuse_space",
           "peak_space", "temp_objects", "leaked_space"]


def random_frame(chance, module, number=None):
    name = f"{module.partition('.')[0]}{chance.randrange(3) if number is None else number}"
    inlined = "+helper@util.h:7" if chance.random() < 0.1 else ""
    return f"{module}:{name}@{name}.c:{chance.randint(1, 3)}{inlined}"


def random_stack(chance, entry=None):
    """With `entry`, it goes through the first function of that plugin."""
    frames = ["host:main@main.c:1"] + ([random_frame(chance, entry, 0)] if entry else [])
    module = entry or "host"
    for _ in range(chance.randrange(4)):
        module = chance.choice(CALLEES[module])
        frames.append(random_frame(chance, module))
    return ";".join(frames)


def add_calls(chance, made, length):
    for plugin in "a.so", "b.so":
        function = f"{plugin}:{plugin[0]}0"
        stacks = {random_stack(chance, plugin): chance.randint(2, 20) for _ in range(3)}
        preempted, thread = chance.choice([0, 0, 9]), chance.choice(THREADS)
        durations = Counter(chance.randint(1, 900) for _ in range(20))
        durations[1000 * (sum(stacks.values()) + preempted)] += 1
        made.calls(function, durations, length, unfinished=chance.randrange(2))
        made.slow_call(function, made.time // synthetic.MILLISECOND - chance.randint(1, length),
                       stacks, thread, preempted)
        for stack, samples in stacks.items():
            made.cpu(stack, samples, thread)


def add_heap(chance, made):
    stack = random_stack(chance) + chance.choice(["", "", ";libc.so:xmalloc"])
    plugins = re.findall(r"\b([abc]\.so):", stack)
    count = chance.randint(1, 3000)
    made.heap(stack, count, chance.choice([1, 24, 1000]), plugins[-1] if plugins else None,
              chance.choice(THREADS),
              *(chance.randint(0, count) for _ in ("temporary", "live", "peak", "own", "leaked")))


def random_recording(chance, heap_sample=0):
    made = Synthetic(HAS_CPU | HAS_HEAP | HAS_WALL | HAS_CALLS | HAS_CHECK * (not heap_sample),
                     heap_sample=heap_sample)
    for name in "a.so", "b.so", "c.so":
        made.module("/" + name)
    made.module("/dep.so", synthetic.DEPENDENCY, "b.so")
    made.module("/libc.so", synthetic.HOST)
    for name in THREADS:
        made.thread(name)
    for _ in range(10):
        length = chance.randint(90, 130)
        made.slice(length)
        for _ in range(12):
            made.cpu(random_stack(chance) + chance.choice([""] * 9 + [";[plugprof]"]),
                     chance.choice([1, 2, 5, 40, 125]), chance.choice(THREADS),
                     wait=chance.choice([0, 7]))
            add_heap(chance, made)
        made.cpu("[unsampled]", 0, chance.choice(THREADS), unsampled=3)
        add_calls(chance, made, length)
        growth = chance.randrange(2 << 20, 90 << 20)
        made.add(MEMORY, 1, made.time, growth + 12345, growth, growth // 3, growth // 5, 1)
        made.time += chance.choice([0, 0, 0, 50]) * synthetic.MILLISECOND
    return made


def read_table(text, first_title):
    """The rows of the table with that first column, by title. A column with no title joins the one
    before it."""
    lines = text.splitlines()
    start = next((at for at, line in enumerate(lines) if re.match(rf" +{first_title}  ", line)), 0)
    lines = lines[start:] if start else []
    lines = lines[:next((at for at, line in enumerate(lines)
                         if not line or re.match(r"  (?!Total  )([A-Z][a-z]|--)", line)), None)]
    used = "".join("x" if "".join(line[at:at + 1] for line in lines).strip() else " "
                   for at in range(max(map(len, lines), default=0)))
    starts = [column.start() for column in re.finditer(r"x+( x+)*", used)
              if lines[0][column.start():column.end()].strip()]
    rows = [[" ".join(line[left:right].split()) for left, right in zip(starts, starts[1:] + [None])]
            for line in lines]
    return [dict(zip(rows[0], row)) for row in rows[1:]]


def read_callers(text):
    """The direct callers in the tree of `--callers`. An only one follows the function's row."""
    rows = [line for line in text.splitlines() if re.search(r"%  ", line)]
    if len(rows) < 2:
        return []
    margin = re.search(r"[↳├└]", rows[1])
    return [dict(FUNCTION=line[margin.end():].split()[0], TOTAL=line.strip().split("  ")[0])
            for line in (rows[1:2] if margin[0] == "↳" else rows[1:])
            if line[margin.start()] in margin[0] + "└"]


def random_filters(chance, in_page):
    """The options of the text report, those of the page's command, and the page's address."""
    start = chance.randrange(1100)
    span = f"{start / 1000}:{(start + chance.choice([5, 60, 400])) / 1000}"
    thread = chance.randrange(len(THREADS))
    # The page's choice of a plugin leaves out the plugins that it calls, and a.so calls one.
    plugin = chance.choice(["b.so", "c.so"])
    options, written, address = [], [], {}
    for name, value, chosen in [("time", span, span), ("thread", THREADS[thread], thread + 1),
                                ("plugin", plugin, plugin)]:
        if chance.random() < 0.5:
            options += [f"--{name}", value]
            if name in in_page and chance.random() < 0.7:
                address[name] = chosen
            else:
                written += [f"--{name}", value]
    return options, written, address


def report_case(plugprof, chance, name, paths, metric):
    options, written, address = random_filters(
        chance, ["plugin"] if len(paths) > 1 else ["time", "thread", "plugin"])
    plugprof.run("export", "-f", "html", "-o", f"{name}.html", *written, *paths)

    def report(*view):
        return plugprof.run("report", "-n0", "-m", metric, *options, *view, *paths).stdout

    overview = report("--total")
    functions = read_table(overview, "SELF")
    chosen = chance.choice([row["FUNCTION"] for row in functions
                            if re.fullmatch(r"[a-z]+\d", row["FUNCTION"])] or [None])
    counted = re.search(r"time from (\S+) s to (\S+) s", overview)
    slow = re.split(r"^The \w+ calls of (\w+).*", report("--calls"), flags=re.M)[1:]
    return dict(
        name=name, options=options, address=urlencode(dict(address, metric=metric)),
        counted=counted and list(map(float, counted.groups())), is_merged=len(paths) > 1,
        plugins=read_table(overview, "PLUGIN"), functions=functions,
        calls=read_table(overview, "CALLS"), chosen=chosen, memory=read_table(overview, "PID"),
        slow={timed: dict(calls=read_table(text, "AT"), places=read_table(text, "SLOW CALLS"))
              for timed, text in zip(slow[::2], slow[1::2])},
        tree=read_table(report("--tree", "--threshold", "0"), "TOTAL"),
        callers=chosen and read_callers(report("--callers", chosen, "--threshold", "0")),
        lines=chosen and read_table(report("--source", chosen), "(SELF|TOTAL)"))


def diff_case(plugprof, chance, name, paths, metric):
    options, written, address = random_filters(chance, ["plugin"])
    plugprof.run("diff", "--html", f"{name}.html", *written, *paths)
    text = plugprof.run("diff", "-n0", "-m", metric, *options, *paths).stdout
    return dict(name=name, options=options, address=urlencode(dict(address, metric=metric)),
                plugins=read_table(text, "PLUGIN"), functions=read_table(text, "BEFORE"),
                calls=read_table(text, "FUNCTION"))


def write_cases(plugprof, folder, seed):
    chance = random.Random(seed)
    runs = []
    for side, count in ("before", 3), ("after", 2):
        (folder / side).mkdir()
        runs += [random_recording(chance).save(folder / side / f"{run}.plugprof")
                 for run in range(count)]
    sampled = random_recording(chance, 4096).save(folder / "sampled-heap.plugprof")
    inputs = [([chance.choice(runs)], metric) for metric in METRICS]
    inputs += [([sampled], "alloc_space"), (runs[:2], "cpu"), (runs[:2], "slow_time")]
    pairs = [(pair, metric) for pair in (runs[:2], [folder / "before", folder / "after"])
             for metric in (chance.choice(METRICS[:4]), chance.choice(METRICS[4:]))]
    cases = dict(
        seed=seed,
        reports=[report_case(plugprof, chance, f"parity{number}", *each)
                 for number, each in enumerate(inputs)],
        diffs=[diff_case(plugprof, chance, f"parity-diff{number}", *each)
               for number, each in enumerate(pairs)])
    (folder / "parity.json").write_text(json.dumps(cases))
