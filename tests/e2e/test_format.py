"""docs/format.md holds for what sonde writes, and the files of earlier releases stay readable."""

import shutil

import pytest

from file_format import END, FILE_DATA, TABLES, Reader
from harness import ROOT, Recording, record
from known_file import Example

# Never to be made again. `sonde archive --extract` gives the source of the program that it shows.
VERSION_1 = ROOT / "tests/fixtures/version1.sonde"
WALL = {
    ("_start", "run", "compute", "count"): 240391596,
    ("_start", "run", "compute", "count", "[preempted]"): 3848022,
    ("_start", "run", "rest", "call", "[syscall nanosleep]"): 202721783,
    ("_start", "run", "call", "[syscall wait4]"): 200198779,
    ("[kernel]",): 7181397,
    ("[unsampled]",): 1529761,
    ("[preempted]",): 175510,
}


@pytest.fixture
def version_1(work):
    shutil.copy(VERSION_1, work.path / "x.sonde")
    return Example(work)


def test_a_reader_made_from_the_specification_agrees_on_a_real_recording(work, sampling):
    result, recording = record(work, "sh", "-c", f"{work.compile('call_chain.c')}; sleep 0.1")
    result.check()
    reader = Reader((work.path / recording.file).read_bytes())
    for metric in ("cpu", "wall"):
        assert reader.folded(metric) == dict(recording.stacks(metric=metric).rows)
    assert [row["tid"] for row in reader.rows["threads"]] == [row["tid"] for row in recording.info["threads"]]


def test_version_1_has_every_kind_of_chunk():
    reader = Reader(VERSION_1.read_bytes())
    assert {kind for kind, _ in reader.chunks.values()} == set(range(1, 18)) <= {*TABLES, END, FILE_DATA}
    assert reader.folded("wall") == WALL


def test_version_1_gives_its_stacks(version_1):
    assert version_1.text("export", "--format", "folded", "--metric", "wall").splitlines() == [
        f"{';'.join(frames)} {value}" for frames, value in WALL.items()]
    assert version_1.json("report", "--label", "child", "--metric", "wall", "--focus", "rest")["total"] < 202721783
    assert version_1.rows("function source", "--limit", "1") == [("count", "demo.c")]


def test_version_1_gives_its_facts(version_1):
    info = version_1.json("info")
    expected = dict(status="complete", format_version=1, samples=241, warnings=[], started="2026-12-25T14:07:28Z",
                    wall_time=504133043, marks=[dict(name="mark1", time=162560690)],
                    pauses=[dict(start=365811687, end=413379924)])
    assert {key: info[key] for key in expected} == expected
    assert [row["total"] for row in info["metrics"][:3]] == [249102754, 406944094, 656046848]
    assert [(row["pid"], row["command"], row["exit"]) for row in info["processes"]] == [
        (17866, "./demo", 0), (17878, "./demo", 3)]
    assert [(row["name"], row["end"], row["threads"]) for row in info["labels"]] == [
        ("start", 162560690, None), ("child", None, [17878])]
    assert info["notes"][0]["text"] == "The file that every later sonde must read."


def test_version_1_gives_its_resources_and_its_archive(version_1):
    rows = version_1.rows("user_time minor_faults rss", "--view", "resources", "--process", "17866")
    assert rows[0] == (90, 27, 8192) and sum(row[0] for row in rows) == 240 and rows[-1][2] is None
    version_1.sonde("archive", "--extract", "out").check()
    assert [(row["kind"], row["size"]) for row in version_1.json("archive", "--list")["files"]] == [
        ("binary", 1304), ("debug", 3752), ("source", 1415)]
    assert "static void compute(void)" in (version_1.work.path / "out/tmp/demo/demo.c").read_text()


def test_version_1_gives_its_calls_heap_locks_and_io(work):
    """Like the other fixture, this one is never to be made again."""
    shutil.copy(ROOT / "tests/fixtures/version1-collectors.sonde", work.path / "x.sonde")
    recording = Recording(work, "x.sonde")
    totals = {"calls": 11, "call-time": 19821, "allocs": 13, "alloc-bytes": 10340, "leaks": 10, "leak-bytes": 5500,
              "lock-wait": 54753684, "lock-blame": 54404947, "deadlocks": 1, "io-ops": 3, "write-bytes": 41}
    assert {metric: recording.total(metric) for metric in totals} == totals
    assert recording.stacks(metric="leak-bytes").through("main", "leak").total == 5500
    lock = recording.report("--view", "locks")["rows"][0]
    assert (lock["lock"], lock["holder"], lock["waiter"]) == ("outer", "main", "forward")
    assert [(row["file"], row["write_bytes"]) for row in recording.report("--view", "io")["rows"]] == [
        ("/tmp/sonde/run/out.txt", 41)]
    assert "leak(1000) = 1000" in work.sonde("replay", "x.sonde").check().stdout
