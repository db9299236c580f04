"""Writes recordings whose every figure is known, following docs/file-format.md.

A stack is written "host:main;a.so:work@work.c:12", root first. "+" joins a call to one that is
inlined into it, a name in brackets is a marker, and a name such as 0x10 is a function with no name,
whose "line" is the distance from its start.
A tuple of (module, function, file, line) tuples does the same for names that hold those signs.
"""

import ctypes
import re
import struct
import zlib
from collections import Counter

(RUN, STRING, MODULE, FRAME, SOURCE, STACK, PROCESS, THREAD, _, LOAD, UNLOAD, SLICE, CPU, HEAP,
 REGION, EXIT, LAST_STACK, BLIND_SPOT, END, FINDING) = range(1, 21)
CALLS, CALL_BUCKET, SLOW_CALL, SLOW_STACK, FINDING_STACK = range(23, 28)
HUNG_THREAD = 28
HAS_CPU, HAS_HEAP, HAS_WALL, HAS_CHECK, HAS_CALLS = 1, 2, 4, 8, 32
HOST, PLUGIN, DEPENDENCY, GENERATED = range(4)
EXITED, SIGNALLED = 1, 2
LOST = 1
MILLISECOND = 1_000_000
CHUNK_SIZE = 1 << 20

_zstd = ctypes.CDLL("libzstd.so.1")


def _varint(number):
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7f | 0x80)
        number >>= 7
    encoded.append(number)
    return encoded


def _encode(field):
    if isinstance(field, int):
        return _varint(field)
    return field.encode(errors="surrogateescape") + b"\0"


def _signed(number):
    return number << 1 ^ number >> 63


def _chunk(records):
    room = ctypes.create_string_buffer(2 * len(records) + 64)
    size = _zstd.ZSTD_compress(room, ctypes.c_size_t(len(room)), bytes(records),
                               ctypes.c_size_t(len(records)), 1)
    sizes, packed = struct.pack("<II", size, len(records)), room.raw[:size]
    return sizes + struct.pack("<I", zlib.crc32(sizes + packed)) + packed


class Synthetic:
    """One host process with the thread "main". A sample stands for a millisecond."""

    def __init__(self, features=HAS_CPU | HAS_HEAP, command="./host", heap_sample=0, hertz=1000):
        self.chunks, self.records = [], bytearray()
        self.counts, self.numbers = Counter(), {}
        self.time = 0
        self.add(RUN, command, 0, 0, features, hertz, "perf", heap_sample, "")
        self.add(PROCESS, 100, 1, command, 0, 1)
        self.module("/bin/host", HOST)
        self.thread("main")

    def add(self, kind, *fields):
        body = b"".join(map(_encode, fields))
        self.records += _varint(kind) + _varint(len(body)) + body
        if len(self.records) > CHUNK_SIZE:
            self.end_chunk()
        self.counts[kind] += 1
        return self.counts[kind]

    def end_chunk(self):
        self.chunks.append(_chunk(self.records))
        self.records = bytearray()

    def refer(self, kind, number):
        """How a record refers to an earlier one: by counting back."""
        return number and self.counts[kind] - number + 1

    def _once(self, key, add):
        if key not in self.numbers:
            self.numbers[key] = add()
        return self.numbers[key]

    def _named(self, kind, name):
        return self.refer(kind, name and self.numbers[kind, name] or 0)

    def module(self, path, role=PLUGIN, owner=None, build_id="", name=None):
        """Stacks call it `name`, or by its file name. It is loaded now."""
        name = name or path.rpartition("/")[2]
        self.numbers[MODULE, name] = self.add(
            MODULE, path, build_id, role, self._named(MODULE, owner), 8, 0x100000)
        self.load(name)

    def load(self, module, kind=LOAD):
        self.add(kind, 1, self._named(MODULE, module), self.time, 0)

    def thread(self, name):
        return self._once((THREAD, name),
                          lambda: self.add(THREAD, 1, 100 + self.counts[THREAD], name))

    def _string(self, text):
        return self._once((STRING, text), lambda: self.add(STRING, text)) if text else 0

    def _add_frame(self, levels):
        module, function = levels[0][:2]
        is_unnamed = function.startswith("0x")
        sources = [] if is_unnamed else [
            (self._string(name), self._string(file), line) for _, name, file, line in levels]
        within = levels[0][3] if is_unnamed else 0
        address = int(function, 16) if is_unnamed else 0x1000 + self.counts[FRAME]
        number = self.add(FRAME, self._named(MODULE, module), address + within, within)
        for name, file, line in reversed(sources):
            self.add(SOURCE, 1, self.refer(STRING, name), 0, self.refer(STRING, file), line)
        return number

    def frame(self, frame):
        levels = (frame,)
        if isinstance(frame, str):
            module, _, calls = ("", "", frame) if frame[0] == "[" else frame.partition(":")
            parts = [re.fullmatch(r"(.*?)(?:@(.*):(\d+))?", call) for call in calls.split("+")]
            levels = tuple((module, part[1], part[2], int(part[3] or 0)) for part in parts)
        return self._once((FRAME, levels), lambda: self._add_frame(levels))

    def push(self, parent, frame):
        return self.add(STACK, self.refer(STACK, parent), self.refer(FRAME, frame))

    def stack(self, stack):
        if isinstance(stack, int):
            return stack
        number = 0
        for frame in map(self.frame, stack.split(";") if isinstance(stack, str) else stack):
            number = self._once((STACK, number, frame), lambda: self.push(number, frame))
        return number

    def _place(self, thread, stack):
        thread, stack = self.thread(thread), self.stack(stack)
        return self.refer(THREAD, thread), self.refer(STACK, stack)

    def slice(self, milliseconds=1000, live=0):
        self.add(SLICE, self.time, self.time + milliseconds * MILLISECOND, live, live)
        self.time += milliseconds * MILLISECOND

    def cpu(self, stack, samples, thread="main", wait=0, unsampled=0):
        self.add(CPU, *self._place(thread, stack), samples, (samples + unsampled) * MILLISECOND,
                 wait * MILLISECOND)

    def heap(self, stack, count, size, plugin=None, thread="main", temporary=0, live=0, peak=0,
             own_peak=0, leaked=0):
        """`count` blocks of `size` bytes. The other amounts are in blocks too."""
        amounts = live, live * size, peak * size, own_peak * size, leaked, leaked * size
        self.add(HEAP, *self._place(thread, stack), self._named(MODULE, plugin), count,
                 count * size, temporary, *map(_signed, amounts))

    def calls(self, function, durations, milliseconds, unfinished=0, denormal=None):
        """The calls of the last so many milliseconds. `durations` counts them by microseconds. If
        those of one duration worked on denormal numbers, all were examined."""
        frame = self.refer(FRAME, self.frame(function))
        totals = [(count, 1000 * took * count) for took, count in durations.items()]
        calls, time = map(sum, zip(*totals))
        slowed = durations.get(denormal, 0), 1000 * (denormal or 0) * durations.get(denormal, 0)
        examined = (calls - slowed[0], time - slowed[1], *slowed) if denormal else ()
        self.add(CALLS, frame, self.time - milliseconds * MILLISECOND, self.time,
                 calls + unfinished, _signed(unfinished), time, 1000 * max(durations), *examined)
        for took, count in durations.items():
            self.add(CALL_BUCKET, frame, 1000 * took, count)

    def slow_call(self, function, start, stacks, thread="main", preempted=0):
        """`stacks` has the time that it ran under each. All times are in milliseconds."""
        frame, thread = self.frame(function), self.thread(thread)
        stacks = {self.stack(stack): ran for stack, ran in stacks.items()}
        self.add(SLOW_CALL, self.refer(FRAME, frame), self.refer(THREAD, thread),
                 start * MILLISECOND, (sum(stacks.values()) + preempted) * MILLISECOND, 0,
                 preempted * MILLISECOND, 0, 0, 0, 15)
        for stack, ran in stacks.items():
            self.add(SLOW_STACK, self.refer(STACK, stack), ran, ran * MILLISECOND, 0)

    def lose(self, stack, plugin, size, load=1, exemption=0, kind=LOST):
        """A finding of one lost block."""
        stack = self.refer(STACK, self.stack(stack))
        self.add(FINDING, 1, self._named(MODULE, plugin), stack, 0, 0, load, kind, _signed(1),
                 _signed(size), "", "", 0, 0, exemption)

    def finding_stack(self, label, stack):
        """One more stack of the latest finding."""
        stack = self.stack(stack)
        self.add(FINDING_STACK, self.refer(STACK, stack), label)

    def crash(self, signal, stack, address):
        self.add(EXIT, 1, self.time, SIGNALLED, signal, *self._place("main", stack), 1, address, "")

    def last_stack(self, thread, stack):
        self.add(LAST_STACK, *self._place(thread, stack))

    def deadlock(self, stack, doing):
        """The main thread waits for itself, after two seconds."""
        self.add(HUNG_THREAD, *self._place("main", stack), 2000 * MILLISECOND, doing, 1, 1)

    def save(self, path):
        self.add(END, self.time)
        self.end_chunk()
        path.write_bytes(b"PLUGPROF" + struct.pack("<I", 1) + b"".join(self.chunks))
        return path


RUN_CODEC = "host:main@host.c:5;codec.so:decode@codec.c:10"
HOSTILE = ('</script><img src=x onerror="alert(1)"><!--\';\x1b[31m\n\udcff\u202e$(x)&amp;')
HOSTILE_SHOWN = ('</script><img src=x onerror="alert(1)"><!--\';\\x1b[31m\\x0a\\xff'
                 '\\xe2\\x80\\xae$(x)&amp;')


def player(transform=500, features=HAS_CPU | HAS_HEAP, **options):
    """Two plugins over two seconds. In samples: codec.so 700, filter.so 200 and the host 100."""
    made = Synthetic(features, **options)
    made.module("/lib/libc.so.6", HOST)
    made.module("/plugins/codec.so", build_id="c0dec0de")
    made.slice(live=5000)
    made.cpu(RUN_CODEC + ";codec.so:transform@codec.c:20+butterfly@math.h:3", transform)
    made.cpu(RUN_CODEC + ";codec.so:transform@codec.c:22", 50)
    made.cpu(RUN_CODEC + ";libc.so.6:memcpy", 150, wait=300)
    made.heap(RUN_CODEC + ";codec.so:new_frame@codec.c:30", 10, 1000, "codec.so", live=5, peak=1,
              own_peak=8, leaked=2 if features & HAS_CHECK else 0)
    made.end_chunk()
    made.module("/plugins/filter.so")
    made.slice(live=60000)
    made.cpu("host:worker;filter.so:blur@filter.c:7;libc.so.6:memcpy", 200, "worker")
    made.cpu("host:main@host.c:6;host:0x1234", 100)
    made.heap(RUN_CODEC + ";codec.so:new_frame@codec.c:30", 2, 1000, "codec.so", live=-2)
    made.heap("host:worker;filter.so:blur@filter.c:8", 3, 20000, "filter.so", "worker",
              temporary=1, peak=2, own_peak=2)
    made.load("codec.so", UNLOAD)
    return made


def effects():
    """Three slices of 100 ms. Calls of `run` take 1 ms, but for 20 ms at 110 ms and 8 ms at 170 ms.
    `mix`, on another thread, takes 30 ms at 220 ms."""
    made = Synthetic(HAS_CPU | HAS_CALLS)
    made.module("/echo.so")
    made.module("/mixer.so")
    run, mix = "host:main@host.c:5;echo.so:run@echo.c", "host:mixing;mixer.so:mix@mixer.c:4"
    rebuild, copy = run + ":12;echo.so:rebuild@echo.c:3", run + ":14;host:memcpy"
    made.slice(100)
    made.cpu(run + ":10", 60)
    made.calls("echo.so:run", {1000: 60}, 100)
    made.slice(100)
    for stack, samples in (run + ":10", 50), (rebuild, 20), (copy, 8):
        made.cpu(stack, samples)
    made.calls("echo.so:run", {1000: 50, 8000: 1, 20000: 1}, 100, unfinished=3)
    made.slow_call("echo.so:run", 110, {rebuild: 20})
    made.slow_call("echo.so:run", 170, {copy: 8})
    made.slow_call("echo.so:run", 190, {run + ":10": 1})
    made.slice(100)
    made.cpu(mix, 40, "mixing")
    made.calls("mixer.so:mix", {1000: 10, 30000: 1}, 100)
    made.slow_call("mixer.so:mix", 220, {mix: 30}, "mixing")
    return made


def hostile():
    """Has HOSTILE wherever a recording has text."""
    made = Synthetic(command=HOSTILE)
    made.module("/" + HOSTILE.replace("/", ""), name="evil")
    made.slice()
    stack = (("host", "main", "", 0), ("evil", HOSTILE, HOSTILE, 1))
    made.cpu(stack, 10, HOSTILE)
    made.heap(stack, 1, 8, "evil", HOSTILE)
    made.add(REGION, 1, HOSTILE, 0, made.time)
    made.add(BLIND_SPOT, HOSTILE, HOSTILE, 0, HAS_CPU)
    made.crash(11, stack, 0)
    return made
