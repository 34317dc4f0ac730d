"""Reading, following and adding to a file while it is being recorded."""

import fcntl
import json
import os
import pty
import signal
import struct
import termios
from contextlib import contextmanager, suppress

import known_file
from file_format import Reader
from harness import wait_until
from known_file import MS, SAMPLE, Example

FOLLOW = ("sonde", "report", "x.sonde", "--follow", "--interval", "10ms")


@contextmanager
def recording_by_hand(work):
    """Holds the recorder's lock, and yields a function that adds 100 ms of a function."""
    writer = known_file.begin()
    with open(work.path / "x.sonde", "wb", buffering=0) as file:
        def add(name):
            known_file.add_event(writer, SAMPLE, 0, 0, 100, name)
            file.write(writer.data[file.tell():])

        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 1, 1, 0))
        add("first")
        yield add
        file.write(writer.end(100 * MS).data[file.tell():])


def test_follow_prints_a_line_of_json_for_each_change_and_ends_with_the_recording(work):
    with recording_by_hand(work) as add:
        follower = work.start(*FOLLOW, "--format", "json")
        report = json.loads(follower.read_line())
        assert (report["status"], report["total"]) == ("incomplete", 100 * MS)
        assert "being recorded" in report["warnings"][0]
        add("second")
        wait_until(lambda: json.loads(follower.read_line())["total"] == 200 * MS)
    last = json.loads(follower.finish().check().stdout.splitlines()[-1])
    assert last == Example(work).json("report") and last["status"] == "complete"
    assert work.run(*FOLLOW).check().stdout == Example(work).text("report")


def test_follow_waits_for_a_function_that_has_yet_to_run_and_redraws_a_terminal_in_place(work):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    printed = b""
    with open(ours, "rb", buffering=0) as terminal:
        with recording_by_hand(work) as add:
            follower = work.start(*FOLLOW, "--focus", "second", stdout=theirs, env={"TERM": "xterm", "NO_COLOR": "1"})
            os.close(theirs)
            while b"Waiting: no function matches 'second'" not in printed:
                printed += terminal.read(4096)
            add("second")
        with suppress(OSError):
            while piece := terminal.read(4096):
                printed += piece
    follower.finish().check()
    last_frame = printed.decode().rpartition("\x1b[H")[2].replace("\x1b[2K", "").replace("\r", "")
    assert last_frame == Example(work).text("report", "--focus", "second", COLUMNS="80") + "\x1b[J"


def start_recorder(work):
    """Of a shell that computes a little for each line that it is given, and ends with its input."""
    script = "while read line; do i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; done"
    recorder = work.start("sonde", "record", "-o", "x.sonde", "--", "sh", "-c", script)
    os.write(recorder.popen.stdin.fileno(), b"go\n")
    wait_until(lambda: json.loads(work.sonde("info", "--format", "json").stdout or "{}").get("samples"))
    return recorder


def test_every_command_works_on_a_live_recording(work, sampling):
    recorder = start_recorder(work)
    example = Example(work)
    follower = work.start(*FOLLOW)
    assert follower.read_line().startswith("cpu: ")
    os.kill(recorder.pid, signal.SIGUSR2)
    wait_until(lambda: example.json("info")["marks"])
    for view in ("functions", "tree", "objects", "threads", "processes", "resources"):
        assert example.json("report", "--view", view)["status"] == "incomplete"
    assert "still being recorded" in example.sonde("export", "--format", "folded").check().stderr
    for command in (("note", "live"), ("label", "rest", "--time", "mark1:"), ("archive",)):
        example.sonde(*command).check()
    recorder.finish("go\n").check()

    assert follower.finish().check().stdout.endswith("\n\n" + example.text("report"))
    info = example.json("info")
    assert (info["status"], info["notes"][0]["text"]) == ("complete", "live") and info["archived_files"] > 0
    parts = [example.json("report", *options)["total"] for options in (("--time", ":mark1"), ("--label", "rest"))]
    assert min(parts) > 0 and sum(parts) == info["metrics"][0]["total"]
    reader = Reader(example.path.read_bytes())
    assert all(reader.contents(file) for file in reader.rows["files"])


def test_follow_ends_when_the_recorder_is_killed(work, sampling):
    recorder = start_recorder(work)
    follower = work.start(*FOLLOW, "--format", "json")
    follower.read_line()
    os.kill(recorder.pid, signal.SIGKILL)
    last = json.loads(follower.finish().check().stdout.splitlines()[-1])
    assert last["status"] == "incomplete" and [text for text in last["warnings"] if "breaks off" in text]
