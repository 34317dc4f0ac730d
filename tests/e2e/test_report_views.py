"""Every view, format and filter, on a file with known contents."""

import csv
import io
import json
import os
import pty
import re
import termios
import unicodedata
from contextlib import suppress

import pytest

import known_file
from harness import Stacks
from known_file import MS, SAMPLE, make_example

VIEWS = [("--view", name) for name in ("functions", "tree", "objects", "threads", "processes")]
ALL_VIEWS = [*VIEWS, ("--function", "main"), ("--view", "resources")]


@pytest.fixture
def example(work):
    return make_example(work)


def test_functions_count_recursion_once_and_keep_objects_apart(example):
    report = example.json("report")
    assert (report["metric"], report["unit"], report["total"], report["warnings"]) == ("cpu", "ns", 1000 * MS, [])
    assert example.rows("function object self total") == [
        ("malloc", "libc.so.6", 400, 400), ("leaf", "app", 300, 300), ("parse", "tool", 200, 200),
        ("[kernel]", None, 100, 100), ("main", "app", 0, 500), ("walk", "app", 0, 300), ("main", "tool", 0, 200),
        ("parse", "app", 0, 200), ("start", "app", 0, 200), ("work", "app", 0, 200)]
    assert example.rows("function total", "--sort", "total", "--limit", "2") == [("main", 500), ("malloc", 400)]


def test_tree_has_every_node_for_programs_and_folds_recursion_for_people(example):
    assert example.rows("depth function total", "--view", "tree", "--thread", "10") == [
        (0, "main", 500), (1, "walk", 300), (2, "walk", 300), (3, "walk", 300), (4, "leaf", 300), (1, "parse", 200),
        (2, "malloc", 200)]
    assert example.text("report", "--view", "tree", "--thread", "10", LANG="C").splitlines()[2:] == [
        "        Total    Self  Object     Function",
        "100.0% 500 ms    0.0%  app        main",
        " 60.0% 300 ms    0.0%  app        |-walk",
        " 60.0% 300 ms   60.0%  app        | leaf",
        " 40.0% 200 ms    0.0%  app        `-parse",
        " 40.0% 200 ms   40.0%  libc.so.6    malloc"]


def test_callers_and_callees(example):
    keys = "relation function total"
    assert example.rows(keys, "--function", "malloc") == [
        ("caller", "parse", 200), ("caller", "work", 200), ("self", "malloc", 400)]
    assert example.rows(keys, "--view", "callers", "--function", "walk") == [
        ("caller", "main", 300), ("caller", "walk", 300), ("self", "walk", 300), ("callee", "leaf", 300),
        ("callee", "walk", 300)]
    assert "matches 2 functions" in example.json("report", "--function", "parse")["warnings"][0]
    assert example.rows(keys, "--function", "parse@tool") == [("caller", "main", 200), ("self", "parse", 200)]


def test_objects(example):
    assert example.rows("object path self total", "--view", "objects") == [
        ("libc.so.6", "/lib/libc.so.6", 400, 400), ("app", "/bin/app", 300, 700), ("tool", "/bin/tool", 200, 200),
        ("[kernel]", None, 100, 100)]


def test_threads_and_processes_show_cpu_and_wait_beside_lifetime(example):
    keys = "tid name total cpu wait lifetime"
    assert example.rows(keys, "--view", "threads", "--metric", "wall") == [
        (10, "app", 1000, 500, 500, 1000), (11, "worker", 300, 200, 100, 300), (20, "tool", 300, 300, 0, 300)]
    assert example.rows(keys, "--view", "threads", "--time", "450ms:550ms") == [
        (20, "tool", 100, 100, 0, 100), (10, "app", 50, 50, 50, 100)]
    assert example.rows("pid exit total cpu wait lifetime", "--view", "processes") == [
        (10, None, 700, 700, 600, 1000), (20, 3, 300, 300, 0, 300)]
    assert example.text("report", "--view", "processes", COLUMNS="72").splitlines()[2:] == [
        " Share  PID     CPU    Wait  Lifetime  Exit  Command",
        " 70.0%   10  700 ms  600 ms    1.00 s   n/a  /bin/app -x",
        " 30.0%   20  300 ms       0    300 ms     3  tool in.txt"]


def test_resources_are_null_where_unknown_and_are_clipped_by_filters(example):
    keys, view = "time duration pid user_time rss read_bytes major_faults", ("--view", "resources")
    assert example.rows(keys, *view) == [
        (500, 500, 10, 700, 4 << 20, 1000, None), (500, 200, 20, 200, 1 << 20, None, None),
        (1000, 500, 10, 0, 2 << 20, 24, None)]
    assert example.rows(keys, *view, "--process", "app", "--time", "250ms:750ms") == [
        (500, 250, 10, 350, 4 << 20, 500, None), (750, 250, 10, 0, 2 << 20, 12, None)]
    assert example.rows("pid", *view, "--thread", "tool") == [(20,)]
    assert "do not narrow" in example.json("report", *view, "--focus", "main")["warnings"][0]
    first_row = example.text("report", *view).splitlines()[3]
    assert first_row.split()[:8] == ["500", "ms", "180", "900", "ms", "0", "5.00", "MiB"]


FILTERS = [
    ("--process 20", 300), ("--process to*", 300), ("--process app,20", 1000), ("--thread worker", 200),
    ("--thread 10 --thread 20", 800), ("--cpu 1", 500), ("--cpu 0-1,7", 1000), ("--time 0.15:0.25", 200),
    ("--time :100ms", 100), ("--time 400ms:", 300), ("--time mark1:mark2", 600), ("--time mark2:", 100),
    ("--focus malloc", 400), ("--focus pa* --process app", 200), ("--focus [kernel]", 100), ("--hide libc", 1000),
    ("--metric wait", 600), ("--metric wall --thread worker --time 250ms:350ms", 100)]


@pytest.mark.parametrize("words, expected", FILTERS)
def test_a_filter_gives_the_same_total_in_every_view_and_export(example, words, expected):
    for view in VIEWS:
        report = example.json("report", *view, *words.split())
        assert report["total"] == sum(row["self"] for row in report["rows"]) == expected * MS, view
    assert Stacks.parse(example.text("export", "--format", "folded", *words.split())).total == expected * MS


def test_hidden_objects_are_charged_to_their_callers(example):
    assert example.text("export", "--format", "folded", "--hide", "libc,tool") == (
        "main;walk;walk;walk;leaf 300000000\nmain;parse 200000000\n[hidden] 200000000\nstart;work 200000000\n"
        "[kernel] 100000000\n")


def test_several_files_add_up(example):
    example.work.write("y.sonde", example.path.read_bytes())
    assert example.rows("function self", "y.sonde", "--limit", "1") == [("malloc", 800)]
    assert example.rows("tid file", "y.sonde", "--view", "threads", "--thread", "11") == [
        (11, "x.sonde"), (11, "y.sonde")]


@pytest.mark.parametrize("view", ALL_VIEWS)
def test_csv_holds_what_json_does(example, view):
    expected = [{key: "" if value is None else str(value) for key, value in row.items()}
                for row in example.json("report", *view)["rows"]]
    assert list(csv.DictReader(io.StringIO(example.text("report", *view, "--format", "csv")))) == expected


def test_info(work):
    writer = known_file.unfinished()
    for key, time in ((18, 700), (19, 750), (18, 900)):
        writer.add("facts", key=key, time=time * MS)
    example = make_example(work, writer.end(1000 * MS))
    info = example.json("info")
    assert (info["status"], info["samples"], info["lost"], info["host"]) == ("complete", 4, 0, None)
    assert {row["name"]: row["total"] / MS for row in info["metrics"]} == dict(cpu=1000, wait=600, wall=1600)
    assert [(row["pid"], row["parent"], row["exit"]) for row in info["processes"]] == [(10, None, None), (20, 10, 3)]
    assert [(row["pid"], row["tid"], row["name"]) for row in info["threads"]] == [
        (10, 10, "app"), (10, 11, "worker"), (20, 20, "tool")]
    assert info["marks"] == [dict(name="mark1", time=200 * MS), dict(name="mark2", time=500 * MS)]
    assert info["pauses"] == [dict(start=700 * MS, end=750 * MS), dict(start=900 * MS, end=1000 * MS)]
    assert "200 ms  mark1" in example.text("info") and "700 ms  750 ms" in example.text("info")
    assert "threads,1,name,worker" in example.text("info", "--format", "csv").splitlines()
    assert example.json("report")["warnings"] == ["the recording was paused for 0.150 s of this time"]


ODD_NAMES = ["a;b", 'say "hi", \'x\'', "</script><script>alert(1)</script>", "=1+cmd|' /C calc'!A0", "-2+3", "@sum",
             "\x1b[2J\x1b]0;title\x07", "two\nlines\r", "csi\u009b31m", "bad\udcff\udcc0", "作業 größe", "%s%n"]


@pytest.fixture
def odd(work):
    """Each odd name is that of a function, an object, a process, a thread and a note."""
    writer = known_file.begin()
    for number, name in enumerate(ODD_NAMES, 1):
        thread = known_file.add_thread(writer, number, known_file.add_process(writer, number, name), name)
        known_file.add_event(writer, SAMPLE, thread, 0, 100 - number, "main", f"{name}@/{name}")
        known_file.add_resources(writer, number, 0, 100, user_time=1)
        writer.add("facts", key=48, text=name)
        writer.add("facts", key=1, text=name)
    return make_example(work, writer.end(100 * MS))


def test_odd_names_come_through_json_as_they_are(odd):
    expected = [name.replace("\udcff\udcc0", r"\xff\xc0") for name in ODD_NAMES]
    assert [name for name, in odd.rows("function")] == [*expected, "main"]
    assert [name for name, in odd.rows("name", "--view", "threads")] == expected
    assert [row["text"] for row in odd.json("info")["notes"]] == expected


def test_odd_names_steer_no_terminal_and_no_spreadsheet(odd):
    for command in [("report", *view) for view in ALL_VIEWS] + [("info",), ("note",)]:
        for format in ("text", "json", "csv"):
            result = odd.sonde(*command, "--format", format).check()
            printed = (result.stdout + result.stderr).replace("\n", "")
            assert not [c for c in printed if unicodedata.category(c) in ("Cc", "Cs")], (command, format)
        records = list(csv.reader(io.StringIO(result.stdout)))
        assert len({len(record) for record in records}) == 1 and len(records) == result.stdout.count("\n")
        assert not [cell for record in records for cell in record if cell.startswith(tuple("=+-@"))]


def test_odd_names_stay_one_frame_of_a_folded_stack(odd):
    stacks = Stacks.parse(odd.text("export", "--format", "folded"))
    assert [(len(frames), value) for frames, value in stacks.rows] == [(2, (99 - i) * MS) for i in range(12)]


def width_of(line):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)


@pytest.mark.parametrize("columns", [20, 33, 50, 80, 132])
def test_text_fits_the_screen(odd, columns):
    for command in [("report", *view) for view in ALL_VIEWS] + [("info",), ("note",)]:
        assert max(map(width_of, odd.text(*command, COLUMNS=str(columns)).splitlines())) <= columns, command


def on_terminal(example, *options, **env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 60))
    process = example.work.start("sonde", "report", *options, stdout=theirs, env={"TERM": "xterm", **env})
    os.close(theirs)
    printed = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while piece := terminal.read(4096):
            printed += piece
    process.finish().check()
    return printed.decode()


def test_a_terminal_gets_one_screen_and_colour_unless_it_is_refused(work):
    writer = known_file.begin()
    for number in range(100):
        known_file.add_event(writer, SAMPLE, 0, 0, 1 + number, f"void space::f{number}<{'int, ' * 20}int>(char)")
    example = make_example(work, writer.end(100 * MS))
    coloured, plain = on_terminal(example), on_terminal(example, NO_COLOR="1")
    assert plain == re.sub("\x1b\\[[0-9]+m", "", coloured) == on_terminal(example, TERM="dumb") != coloured
    assert 18 < len(plain.splitlines()) < 24 and max(map(len, plain.splitlines())) <= 60
    assert "space::f99<>" in plain and "more rows left out" in plain
    assert "\x1b" not in example.text("report", TERM="xterm")
    assert len(json.loads(on_terminal(example, "--format", "json"))["rows"]) == 100
