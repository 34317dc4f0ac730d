"""What the commands that read files do with wrong usage and wrong files, and their help."""

import json
import os
import random
import re
import shlex

import pytest

import known_file
from file_format import Reader, Writer, chunk, varint
from known_file import MS, make_example

READERS = [("report",), ("info",), ("export", "--format", "folded"), ("note",), ("label",), ("archive",)]


def test_every_command_has_help_whose_examples_use_real_options(work):
    overview = work.sonde("--help").check().stdout
    commands = re.findall(r"^  (\w+)  +[A-Z]", overview, re.MULTILINE)
    assert {"record", "report", "info", "export", "note", "label", "archive", "doctor"} <= set(commands)
    for command in commands:
        text = work.sonde(command, "--help").check().stdout
        assert text.startswith(f"Usage: sonde {command}") and text == work.sonde("help", command).stdout
        assert max(map(len, text.splitlines())) <= 80, command
        examples = re.findall(rf"^  sonde ({command}\b[^|\n]*)", text.partition("Examples:")[2], re.MULTILINE)
        assert examples
        for example in examples:
            name, *words = shlex.split(example)
            options = [word for word in words[:words.index("--") if "--" in words else None] if word.startswith("--")]
            assert all(f" {option} " in text.partition("Examples:")[0] for option in options if option != "--once")


@pytest.mark.parametrize("words, status, message", [
    ("nonsense", 2, "unknown command"),
    ("report --nonsense", 2, "unknown option"),
    ("report --view nonsense", 2, "The views are: functions,"),
    ("report --view callers", 2, "needs --function"),
    ("report --view tree --function main", 2, "--focus"),
    ("report --view tree --sort total", 2, "takes no --sort"),
    ("report --format xml", 2, "text, json, csv"),
    ("report --limit -1", 2, "whole number"),
    ("report --limit", 2, "needs a value"),
    ("report --time 5", 2, "FROM:TO"),
    ("report --time 2:1", 2, "does not end after"),
    ("report --cpu 3-1", 2, "0,4-7"),
    ("report --thread a,,b", 2, "empty name"),
    ("report --follow --format csv", 2, "--format json"),
    ("export", 2, "folded"),
    ("info x.sonde x.sonde", 2, "one file"),
    ("label name", 2, "--time"),
    ("label --time 1:2", 2, "needs a name"),
    ("label a,b --time 0:1", 2, "comma"),
    ("archive --list --extract out", 2, "do not go together"),
    ("doctor x.sonde", 2, "takes no"),
    ("report gone.sonde", 1, "No such file"),
    ("note gone.sonde words", 1, "No such file"),
    ("report .", 1, "folder"),
    ("report --metric allocs", 1, "It has: cpu, wait, wall."),
    ("report --function maloc", 1, "The nearest: 'malloc'"),
    ("report --focus wlak", 1, "'walk'"),
    ("report --thread wroker", 1, "'worker'"),
    ("report --process 99", 1, "no process matches"),
    ("report --rank 0", 1, "no ranks"),
    ("report --label early", 1, "sonde label"),
    ("report --time mark3:", 1, "It has: mark1, mark2."),
    ("report --time mark2:mark1", 1, "does not end after"),
    ("label late --time 5:6", 1, "after the recording"),
    ("label odd --thread worker,nobody", 1, "no thread matches 'nobody'"),
    ("label odd --thread worker --process tool", 1, "none of these threads"),
    ("label early --remove", 1, "no label"),
    ("archive --extract out", 1, "no archived files"),
    ("export --format folded -o x.sonde", 1, "being read"),
    ("export --format folded -o /dev/full", 1, "No space left"),
])
def test_a_refusal_has_its_status_names_its_cause_and_changes_nothing(work, words, status, message):
    example = make_example(work)
    before = example.path.read_bytes()
    result = work.sonde(*words.split())
    assert (result.status, result.stdout) == (status, "") and message in result.stderr
    assert example.path.read_bytes() == before


def test_output_that_cannot_be_written_is_a_failure(work):
    make_example(work)
    result = work.run("sh", "-c", "sonde report >/dev/full")
    assert result.status == 1 and "No space left" in result.stderr


def test_an_empty_result_says_why(work):
    example = make_example(work)
    assert "lies after the recording, which ends at 1.000 s" in example.text("report", "--time", "2:")
    assert "no cpu passes the filters" in example.text("report", "--cpu", "9")
    assert "CPU is not known" in example.text("report", "--cpu", "0", "--metric", "wait")


def test_the_newest_file_is_the_default_and_a_note_makes_none_newer(work):
    assert "no recording" in work.sonde("report").stderr
    for name, time in (("b.9.sonde", 2000), ("b.10.sonde", 2000), ("z.sonde", 1000), ("newer.txt", 3000)):
        os.utime(work.write(name, known_file.unfinished().end(1000 * MS).data), (time, time))
    work.sonde("note", "z.sonde", "old").check()
    assert json.loads(work.sonde("info", "--format", "json").stdout)["file"] == "b.10.sonde"
    assert " in b.10.sonde" in work.sonde("report").stdout


@pytest.mark.parametrize("contents, message", [
    (b"", "empty"), (b"PERFILE2" + bytes(100), "not a sonde experiment"), (Writer().data[:11], "truncated"),
    (Writer().data[:12] + bytes(4), "header is damaged"), (Writer(version=2).data, "newer sonde")])
def test_a_file_that_is_no_experiment_is_refused_and_left_alone(work, contents, message):
    path = work.write("x.sonde", contents)
    for command in (*READERS, ("note", "x.sonde", "words")):
        result = work.sonde(*command)
        assert (result.status, result.stdout) == (1, "") and "x.sonde" in result.stderr and message in result.stderr
    assert path.read_bytes() == contents


def test_a_cut_or_flipped_file_gives_its_intact_part_and_says_so(work):
    data = known_file.unfinished().end(1000 * MS).data
    starts = list(Reader(data).chunks)
    dice = random.Random(1)
    for place in dice.sample(range(starts[8], len(data)), 25):
        intact = Reader(data[:max(start for start in starts if start <= place)])
        flipped = data[:place] + bytes([data[place] ^ 1 << dice.randrange(8)]) + data[place + 1:]
        for contents in (data[:place], flipped):
            work.write("x.sonde", contents)
            report = json.loads(work.sonde("report", "--format", "json", "--view", "objects").check().stdout)
            assert report["status"] == "incomplete" and "incomplete" in report["warnings"][0]
            assert report["total"] == intact.folded("cpu").total()
            assert "incomplete" in work.sonde("export", "--format", "folded").check().stderr


def test_wrong_tables_with_right_checksums_crash_nothing(work):
    example = make_example(work)
    example.sonde("label", "a", "--thread", "worker").check()
    chunks = list(Reader(example.path.read_bytes()).chunks.values())
    commands = [("info",), ("report", "--view", "resources"), ("report", "--view", "tree", "--label", "a"),
                ("report", "--view", "threads")]
    dice = random.Random(2)
    for _ in range(40):
        changed = [(kind, bytearray(payload)) for kind, payload in chunks]
        payload = dice.choice([payload for kind, payload in changed if kind in (4, 8, 12, 14, 15)])
        payload[dice.randrange(len(payload))] = dice.choice([0, 1, 2, 127, 255])
        work.write("x.sonde", Writer().data + b"".join(chunk(k, bytes(p), 1, 0, 2**40) for k, p in changed))
        assert {work.sonde(*command).status for command in commands} <= {0, 1}


def test_what_a_later_sonde_may_add_is_skipped(work):
    writer = known_file.unfinished()
    writer.data += chunk(999, b"a new kind of chunk") + chunk(1, b"".join(map(varint, (1, 77, 9, 1, 0))))
    writer.add("facts", key=40, text="a new fact")
    writer.add("metrics", name="leaks", unit="count", event_kind=70, value=2)
    writer.add("events", 70, stack=1, value2=5)
    example = make_example(work, writer.end(1000 * MS))
    assert example.json("info")["warnings"] == []
    assert example.text("export", "--format", "folded", "--metric", "leaks") == "main 5\n"


def test_doctor_agrees_with_what_record_does(work):
    result = work.sonde("doctor", "--format", "json")
    verdict = json.loads(result.stdout)
    assert verdict["can_record"] == (result.status == 0) == (work.sonde("record", "true").status == 0)
    checks = {check["feature"]: check for check in verdict["checks"]}
    assert checks["debuginfod"]["works"] is False and "DEBUGINFOD_URLS" in checks["debuginfod"]["remedy"]
    for columns in (30, 80):
        text = work.sonde("doctor", env={"COLUMNS": str(columns)}).stdout
        assert max(map(len, text.splitlines())) <= columns
        assert all(re.search(f"^{'yes' if check['works'] else 'no'} +{re.escape(name)}", text, re.MULTILINE)
                   for name, check in checks.items())
