"""Recordings that are old, cut, damaged or past the limits, as the commands see them.

tests/unit/test_recording_format.c tries the reader on every byte.
"""

import random
import re
import struct

import pytest

from support.folded import Folded
from support.tree import TESTS

FILE_HEADER = 12
CHUNK_HEADER = 12


@pytest.fixture
def whole(plugprof, specimen):
    """A recording that lasts long enough to have several chunks."""
    return plugprof.record(specimen("strict_host"), "-u", "-w0", "-r4", specimen("split"),
                           env={"SPLIT_MS": 600})


def test_version_1_profile_stays_readable(plugprof):
    """It is of `record ./host ./plugin.so 2`, from examples/: 20 frames of 720 rows a round."""
    recording = plugprof.open(TESTS / "samples/v1-record.plugprof")

    rows = recording.folded("alloc_space").chain("main", "run_once", "plugin_run", "blur_row")
    assert rows.total == 2 * 20 * 720 * 1280
    assert recording.folded("peak_space").through("plugin_run").total == 256 + 721 * 1280
    assert recording.folded().leaf("blur_row").total == 254
    assert re.search(r"decode_frame +plugin\.c:30 +plugin\.so", recording.report())
    assert recording.blind_spots() == set()


def test_version_1_verdict_stays_readable(plugprof):
    """It is of `check -o FILE ./host ./leaky.so 3`, which loses a table of 256 bytes a round."""
    recording = plugprof.open(TESTS / "samples/v1-check.plugprof")

    leaked = recording.folded("leaked_space")
    assert leaked.total == leaked.leaf("build_tone_table").total == 3 * 256
    assert "256 B lost on each of 3 loads" in recording.report()


def chunk_starts(data):
    start = FILE_HEADER
    while start < len(data):
        yield start
        start += CHUNK_HEADER + struct.unpack_from("<I", data, start)[0]


def cut(data, offset):
    return data[:offset]


def damage(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x55]) + data[offset + 1:]


@pytest.mark.parametrize("spoil", [cut, damage])
def test_spoiled_recording_gives_its_readable_part_and_a_warning(plugprof, whole, tmp_path, spoil):
    data = whole.path.read_bytes()
    headers = [start + step for start in chunk_starts(data) for step in (0, 3, 4, 8, 12)]
    offsets = {0, 8, len(data) - 1, *headers, *random.Random(1).sample(range(len(data)), 20)}
    readable = 0

    for offset in sorted(offsets):
        (tmp_path / "spoiled").write_bytes(spoil(data, offset))
        report = plugprof.run("report", "spoiled", status=None)
        export = plugprof.run("export", "-f", "folded", "-o", "-", "spoiled", status=None)

        assert report.returncode == export.returncode, offset
        if export.returncode == 2:
            assert "spoiled" in export.stderr and readable == 0, offset
        else:
            assert export.returncode == 0, offset
            for said in (report.stdout + report.stderr, export.stderr):
                assert re.search("(?i)incomplete|damaged", said), offset
            samples = Folded.parse(export.stdout).total
            assert samples >= readable, offset
            readable = samples
    assert 0 < readable <= whole.folded().total


def test_later_version_is_refused_with_the_remedy(plugprof, tmp_path):
    (tmp_path / "future").write_bytes(b"PLUGPROF" + struct.pack("<I", 1000))

    assert "newer plugprof" in plugprof.run("report", "future", status=2).stderr


def test_oversized_chunk_is_refused_without_being_read(plugprof, shell, workload, tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.write(b"PLUGPROF" + struct.pack("<IIII", 1, 2**31, 2**31, 0))
        file.truncate(2**32)

    result = shell.run(workload("rusage"), "usage", plugprof.program, "report", "huge")

    assert "damaged" in result.stderr
    assert int((tmp_path / "usage").read_text().split()[2]) < 100 * 1024
