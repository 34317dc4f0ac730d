"""The view of calls and sonde replay, on a file with known contents that is written from the specification."""

import csv
import io

import pytest

from file_format import Reader, Writer, varint
from known_file import Example

RETURN, LEFT, VALUE = 0, 4, 16
ODD = "=odd\x1b[31m\n"


def add_calls(writer, thread, time, duration, *steps):
    """A step is (delay, code), (delay, function, kind of entry), or the bytes of a value."""
    cells = dict(steps=b"", delays=b"", values=b"")
    for step in steps:
        if isinstance(step, bytes):
            cells["steps"] += varint(VALUE)
            cells["values"] += step
        else:
            cells["steps"] += varint(step[1] if len(step) == 2 else 4 * writer.frame(step[1]) + step[2])
            cells["delays"] += varint(step[0])
    writer.add("calls", thread=thread, time=time, duration=duration, **cells)


def known_calls():
    writer = Writer()
    process = writer.add("processes", pid=10)
    main, worker = (writer.add("threads", tid=tid, process=process) for tid in (10, 11))
    writer.add("facts", key=96, subject=worker, text="worker")
    writer.add("facts", key=20, number=25500)
    for name, unit, kind, value in ("calls", "count", 6, 0), ("calls", "count", 7, 0), ("call-time", "ns", 6, 1):
        writer.add("metrics", name=name, unit=unit, event_kind=kind, value=value)
    for name in "main", "walk(int)", "open@/lib/libc.so.6", "idle", ODD:
        writer.add("probes", frame=writer.frame(name))
    writer.add("probes", state=1, frame=writer.frame("tick"))
    for number in range(30):
        writer.add("probes", state=2, function=f"f{number}", object="/bin/app", reason="odd" if number % 3 else "tiny")
    writer.add("events", 7, duration=2000, thread=main, stack=writer.stack("tick"), value0=500)
    writer.add("events", 6, time=1000, duration=1000, thread=main, stack=writer.stack("main"), value0=1, value1=1000)
    add_calls(writer, main, 1000, 200, (0, "main", 1), (100, "walk(int)", 1), b"\x10\x03", (10, "walk(int)", 1))
    add_calls(writer, worker, 0, 1150, (1120, "walk(int)", 1), (10, ODD, 3), (20, LEFT))
    add_calls(writer, main, 1110, 890, (10, "open@/lib/libc.so.6", 2), b'\x12\x03a"\xff', b"\x31\x10", (50, RETURN),
              (0, RETURN), b"\x00\x06", (40, RETURN))
    return writer


@pytest.fixture
def calls(work):
    work.write("x.sonde", known_calls().end(2000).data)
    return Example(work)


def rows(example, keys, *arguments):
    return [tuple(row[key] for key in keys.split()) for row in example.json(*arguments)["rows"]]


def view(example, keys, *filters):
    return rows(example, keys, "report", "--view", "calls", *filters)


def test_the_view_has_each_probed_function(calls):
    assert view(calls, "function calls total self min median max max_start max_tid left unfinished") == [
        ("main", 1, 1000, 890, 1000, 1000, 1000, 1000, 10, 0, 1),
        ("walk(int)", 3, 140, 90, 30, 60, 110, 1100, 10, 1, 0),
        ("open", 1, 50, 50, 50, 50, 50, 1120, 10, 0, 0),
        ("tick", 500, *[None] * 9), (ODD, 1, *[None] * 9), ("idle", 0, 0, 0, *[None] * 5, 0, 0)]
    report = calls.json("report", "--view", "calls")
    assert (report["metric"], report["traced_call_ps"], report["counted_call_ps"]) == ("call-time", 25500, None)
    text = calls.text("report", "--view", "calls")
    assert "adds 25.5 ns to a call" in text and "\x1b" not in text


def test_the_view_takes_filters_and_several_files(calls):
    keys = "function calls total self"
    assert view(calls, keys, "--thread", "worker") == [("walk(int)", 1, 30, 30), (ODD, 1, None, None)]
    assert view(calls, keys, "--focus", "open") == [("open", 1, 50, 50), ("main", 0, 50, 0), ("walk(int)", 0, 50, 0)]
    assert view(calls, keys, "--hide", "libc")[1:3] == [("walk(int)", 3, 140, 140), ("tick", 500, None, None)]
    assert view(calls, "function calls total max", "--time", "1105ns:1125ns") == [
        ("walk(int)", 2, 25, 60), ("main", 0, 20, None), ("open", 1, 5, 50), ("tick", 5, None, None)]
    assert view(calls, keys, "--cpu", "0") == []
    assert view(calls, keys, "x.sonde")[1] == ("walk(int)", 6, 280, 180)


def test_replay_as_text(calls):
    assert calls.text("replay").splitlines() == [
        "Thread 10 of process 10",
        "     Start (s)  Duration  Call",
        "   0.000001000            main() {",
        "   0.000001100              walk(-2) {",
        "   0.000001110                walk() {",
        r'   0.000001120     50 ns        open("a\"\xff", _, 0x10) = 3  [tail call]',
        "                   60 ns      } walk = 3",
        "                  110 ns    } walk",
        "                 1.00 us  } main  [unfinished]",
        "",
        "Thread 11 (worker) of process 10",
        "     Start (s)  Duration  Call",
        "   0.000001120            walk() {",
        r"   0.000001130              =odd\x1b[31m\x0a()  [untimed]",
        "                   30 ns  } walk  [left]"]
    assert calls.text("replay", "--limit", "2").splitlines()[4].startswith("More follows")


@pytest.mark.parametrize("options, expected", [
    ("--depth 1", "call 0 main, call 0 walk(int)"),
    ("--min-time 110ns", "enter 0 main, call 1 walk(int), exit 0 main"),
    ("--focus open", "call 0 open"),
    ("--hide app", "call 0 open"),
    ("--time 1200ns: --thread 10", "enter 0 main, call 1 walk(int), exit 0 main"),
    ("--focus walk --depth 1", "call 0 walk(int), call 0 walk(int)"),
    ("--limit 1", "enter 0 main"),
    ("--min-time 1s", "")])
def test_replay_narrows(calls, options, expected):
    lines = rows(calls, "event depth function", "replay", *options.split())
    assert ", ".join(" ".join(map(str, line)) for line in lines) == expected


def test_replay_agrees_with_the_specification_in_json_and_csv(calls):
    keys = "start depth function duration tail end"
    expected = [tuple(call[key] for key in keys.split()) for call in Reader(known_calls().data).calls()]
    assert sorted(row[1:] for row in rows(calls, f"event {keys}", "replay") if row[0] != "enter") == sorted(expected)
    assert rows(calls, "arguments result", "replay", "--focus", "open") == [([r'"a\"\xff"', "_", "0x10"], "3")]
    table = list(csv.DictReader(io.StringIO(calls.text("replay", "--format", "csv"))))
    assert len(table) == 10 and table[3]["duration"] == "50" and table[8]["function"] == r"'=odd\x1b[31m\x0a"


def test_info_sums_up_the_probes(calls):
    info = calls.json("info")
    assert [info[f"{kind}_functions"] for kind in ("traced", "counted", "refused")] == [5, 1, 30]
    assert len(info["refusals"]) == 30 and info["refusals"][3] == dict(function="f3", object="app", reason="tiny")
    assert "30 functions: odd (20); tiny (10)" in calls.text("info")


@pytest.mark.parametrize("command", [("replay",), ("report", "--view", "calls")])
@pytest.mark.parametrize("cells", [
    dict(steps=b"\0\0", delays=b"\0\0"), dict(steps=b"\x14", delays=b"\0"), dict(steps=b"\xfd\x7f", delays=b"\0"),
    dict(steps=b"\x05"), dict(steps=b"\x05", delays=b"\x01"), dict(time=5), dict(thread=9)])
def test_malformed_calls_are_an_error(work, command, cells):
    writer = known_calls()
    writer.add("calls", **{"thread": 1, "time": 2000, **cells})
    work.write("x.sonde", writer.end(2000).data)
    result = work.sonde(*command)
    assert result.status == 1 and "x.sonde: chunk at byte" in result.stderr


def test_wrong_requests_are_explained(calls):
    writer = Writer()
    writer.add("metrics", name="cpu", unit="ns", event_kind=1)
    calls.work.write("plain.sonde", writer.end(1).data)
    writer.add("metrics", name="calls", unit="count", event_kind=7)
    calls.work.write("counts.sonde", writer.data)
    for words, status, message in (
            ("replay plain.sonde", 1, "sonde record --calls"), ("report plain.sonde --view calls", 1, "holds no calls"),
            ("replay counts.sonde", 1, "not their sequence"), ("replay x.sonde --focus wolk", 1, "'walk'"),
            ("replay x.sonde --cpu 0", 1, "no CPU"), ("replay --min-time soon", 2, "such as 500ns"),
            ("replay --depth 0", 2, "--depth")):
        result = calls.work.sonde(*words.split())
        assert (result.status, message in result.stderr) == (status, True), result
