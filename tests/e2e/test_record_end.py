"""Whatever ends the target or the recorder, the other is unharmed and what was recorded opens."""

import fcntl
import os
import select
import signal
import termios

import pytest

from harness import Recording, record, wait_until

pytestmark = pytest.mark.usefixtures("sampling")


@pytest.fixture
def start(work):
    """Starts recording the program steps.c."""
    program = work.compile("steps.c")
    return lambda *steps, **options: work.start("sonde", "record", "-o", "x.sonde", "--", program, *steps, **options)


@pytest.fixture
def terminal():
    """A terminal's keyboard, and the options that start a command on that terminal."""
    keyboard, line = os.openpty()
    yield keyboard, {"stdin": line, "prepare": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    os.close(keyboard)
    os.close(line)


def assert_holds_the_work(work, status, ms):
    recording = Recording(work, "x.sonde")
    assert recording.info["status"] == status
    stacks = recording.stacks()
    assert stacks.through("main", "take_step", "spin").total >= 0.7 * ms * 1e6, stacks


@pytest.mark.parametrize("step, status", [
    ("exit=0", 0), ("exit=42", 42), ("exit=127", 127), (f"raise={signal.SIGABRT:d}", 134),
    (f"raise={signal.SIGSEGV:d}", 139), (f"raise={signal.SIGKILL:d}", 137),
])
def test_any_end_of_the_target_gives_its_status_and_a_complete_file(work, start, step, status):
    assert start("spin=200", step).finish().status == status
    assert_holds_the_work(work, "complete", 200)
    assert [process["exit"] for process in Recording(work, "x.sonde").info["processes"]] == [status]


def test_ctrl_c_ends_the_target_and_completes_the_file(work, start, terminal):
    keyboard, on_terminal = terminal
    recorder = start("spin=200", "say=ready", "read", **on_terminal)
    assert recorder.read_line() == "ready"
    os.write(keyboard, b"\x03")
    assert recorder.finish().status == 128 + signal.SIGINT
    assert_holds_the_work(work, "complete", 200)


def test_target_that_handles_ctrl_c_gets_it_once_and_is_recorded_further(work, start, terminal):
    keyboard, on_terminal = terminal
    recorder = start(f"catch={signal.SIGINT:d}", "say=ready", "await", "spin=200", "count", "exit=9", **on_terminal)
    assert recorder.read_line() == "ready"
    os.write(keyboard, b"\x03")
    result = recorder.finish()
    assert (result.status, result.stdout) == (9, "1\n")
    assert_holds_the_work(work, "complete", 200)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP], ids=lambda number: number.name)
def test_signal_to_the_recorder_reaches_the_target(work, start, number):
    recorder = start(f"catch={number:d}", "spin=200", "say=ready", "await", "exit=9")
    assert recorder.read_line() == "ready"
    os.kill(recorder.pid, number)
    assert recorder.finish().status == 9
    assert_holds_the_work(work, "complete", 200)


def test_stopped_and_continued_target_is_not_taken_for_ended(work, start):
    recorder = start("pid", f"raise={signal.SIGSTOP:d}", "spin=200", "exit=9")
    pid = int(recorder.read_line())
    wait_until(lambda: "(stopped)" in work.run("cat", f"/proc/{pid}/status").stdout)
    os.kill(pid, signal.SIGCONT)
    assert recorder.finish().status == 9
    assert_holds_the_work(work, "complete", 200)


def test_killed_recorder_leaves_the_target_running_and_a_file_with_names(work, start):
    recorder = start("spin=300", "say=ready", "read", "spin=100", "say=survived")
    assert recorder.read_line() == "ready"
    wait_until(lambda: Recording(work, "x.sonde").stacks().through("spin").total >= 0.7 * 300e6)
    os.kill(recorder.pid, signal.SIGKILL)
    recorder.popen.wait()
    assert recorder.finish(stdin="go on\n").stdout == "survived\n"
    assert_holds_the_work(work, "incomplete", 300)


def test_full_disk_is_reported_and_leaves_the_target_running(work, start):
    recorder = start("spin=300", "say=ready", "read", "spin=100", "say=survived")
    assert recorder.read_line() == "ready"
    wait_until(lambda: Recording(work, "x.sonde").stacks().through("spin").total >= 0.7 * 300e6)
    room = (work.path / "x.sonde").stat().st_size + 10
    work.run("prlimit", "--pid", str(recorder.pid), f"--fsize={room}").check()
    wait_until(lambda: select.select([recorder.popen.stderr], [], [], 0)[0])

    result = recorder.finish(stdin="go on\n")
    assert (result.status, result.stdout) == (125, "survived\n")
    assert "x.sonde" in result.stderr and "File too large" in result.stderr
    assert_holds_the_work(work, "incomplete", 300)


def test_closed_pipe_on_stderr_changes_neither_status_nor_file(work, start):
    reading, writing = os.pipe()
    os.close(reading)
    recorder = start("spin=200", "exit=9", stderr=writing)
    os.close(writing)
    assert recorder.finish().status == 9
    assert_holds_the_work(work, "complete", 200)


def test_summary_names_the_hot_function_and_the_next_command(start):
    result = start("spin=200").finish().check()
    assert result.stdout == ""
    for words in ("Wall time", "user", "system", "spin", "sonde report"):
        assert words in result.stderr


def test_file_that_the_command_deletes_is_written_again(work):
    result, _ = record(work, "sh", "-c", f"rm x.sonde; {work.compile('steps.c')} spin=200")
    assert "spin" in result.check().stderr
    assert_holds_the_work(work, "complete", 200)


def test_file_that_is_moved_is_completed_there_and_its_successor_is_left_alone(work):
    result, _ = record(work, "sh", "-c", "mv x.sonde y.sonde; echo other >x.sonde")
    assert "was moved" in result.check().stderr
    assert (Recording(work, "y.sonde").info["status"], (work.path / "x.sonde").read_text()) == ("complete", "other\n")


def test_file_that_goes_with_its_folder_is_reported_lost(work):
    (work.path / "out").mkdir()
    result, _ = record(work, "rm", "-r", "out", file="out/x.sonde")
    assert result.status == 125 and "was deleted" in result.stderr
