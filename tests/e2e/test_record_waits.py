"""Time off the CPU, against what the program itself measured."""

import os
import re
import signal
import time

import pytest

from harness import Recording, record, wait_until

pytestmark = pytest.mark.usefixtures("sampling")


def record_waits(work, way, *flags):
    """The summary, the recording, and the time that each part took."""
    result, recording = record(work, work.compile("waits.c", "-pthread", *flags), way)
    took = {name: int(ns) for name, ns in map(str.split, result.check().stdout.splitlines())}
    return result.stderr, recording, took


def assert_waited(recording, took, *frames):
    """The main thread was blocked for as long as the call took, but for the time in which a busy machine kept it from
    getting there."""
    main = ("--thread", str(recording.info["processes"][0]["pid"]))
    blocked = recording.stacks(*main, metric="blocked")
    delays = recording.stacks(*main, metric="preempted").where(lambda stack: "spin" not in stack).total
    assert 0.95 * took - delays <= blocked.through(*frames).total <= 1.02 * took, blocked


def budget_of(summary):
    """The percentage of each line."""
    table = summary[summary.index("Wall time"):summary.index("CPU time")]
    return {name: float(share) for share, name in re.findall(r"([\d.]+)% +[\d.]+(?: \w+)?  +(.*)", table)}


@pytest.mark.parametrize("flags", ["-O2", "-O0", "-fno-omit-frame-pointer", "-static", "-O0 -static"])
def test_sleep_pipe_and_computing_each_get_their_time(work, flags):
    _, recording, took = record_waits(work, "three", *flags.split())
    assert_waited(recording, took["nap"], "main", "nap", "[syscall clock_nanosleep]")
    assert_waited(recording, took["fetch"], "main", "fetch", "[syscall read]")
    assert recording.stacks().through("main", "spin").total == pytest.approx(100e6, rel=0.25)
    assert recording.stacks(metric="blocked").through("spin").total == 0
    assert recording.total("wall") == recording.total("cpu") + recording.total("wait")
    assert recording.total("wait") == recording.total("blocked") + recording.total("preempted")


@pytest.mark.parametrize("way", ["three", "dozes", "one-cpu", "crowd", "ping-pong"])
def test_cpu_and_wait_add_up_to_each_threads_life(work, way):
    _, recording, _ = record_waits(work, way)
    walls = {row["tid"]: row["total"] for row in recording.report("--view", "threads", "--metric", "wall")["rows"]}
    for thread in recording.info["threads"]:
        assert walls[thread["tid"]] == pytest.approx(thread["end"] - thread["start"], rel=0.02, abs=3e6)


def test_waits_shorter_than_a_look_are_shared_out_fairly(work):
    _, recording, took = record_waits(work, "dozes")
    stacks = recording.stacks(metric="blocked")
    briefly, longer = (stacks.through("main", name).total for name in ("doze_briefly", "doze_longer"))
    assert 0 < briefly < longer < 1.3 * took["doze_longer"], stacks
    assert briefly + longer + stacks.through("[short waits]").total == pytest.approx(stacks.total, rel=0.02), stacks


def test_threads_that_share_a_cpu_are_preempted_and_not_blocked(work):
    _, recording, _ = record_waits(work, "one-cpu")
    assert recording.stacks(metric="preempted").through("spin", "[preempted]").total > 200e6
    assert recording.stacks(metric="blocked").through("spin").total == 0


def test_deep_waiting_stack_is_whole(work):
    _, recording, took = record_waits(work, "deep")
    assert_waited(recording, took["nap"], "main", *["descend"] * 2001, "nap")
    assert recording.stacks(metric="wait").through(*["descend"] * 2002).rows == []


def test_every_idle_thread_has_its_stack(work):
    _, recording, _ = record_waits(work, "crowd")
    assert recording.stacks(metric="wait").through("idle", "[syscall clock_nanosleep]").total > 200 * 380e6


def test_32_bit_program_has_its_own_system_calls(work):
    program = work.compile("waits.c", "-m32", "-pthread")
    if work.run("sh", "-c", program).status != 0:
        pytest.skip("this kernel does not run 32-bit programs")
    _, recording, took = record_waits(work, "three", "-m32")
    assert_waited(recording, took["fetch"], "[syscall read]")


def test_stopped_program_is_waiting_and_shows_while_it_lasts(work):
    recorder = work.start("sonde", "record", "-o", "x.sonde", work.compile("steps.c"), "pid", "spin=100000")
    pid = int(recorder.read_line())
    wait_until(lambda: Recording(work, "x.sonde").stacks().through("spin").total)
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: Recording(work, "x.sonde").stacks(metric="blocked").through("main", "spin").total > 100e6)


def test_ctrl_z_stops_the_recorder_too_and_the_time_is_that_of_a_stopped_program(work):
    # Job control needs a parent in the same session.
    script = f"set -m; sonde record -o x.sonde {work.compile('steps.c')} pid spin=100000 & read x"
    shell = work.start("bash", "-c", script)
    pid = int(shell.read_line())
    job = os.getpgid(pid)
    try:
        wait_until(lambda: Recording(work, "x.sonde").stacks().through("spin").total)
        os.killpg(job, signal.SIGTSTP)
        wait_until(lambda: all("(stopped)" in work.run("cat", f"/proc/{each}/status").stdout for each in (job, pid)))
        time.sleep(0.3)
        os.killpg(job, signal.SIGCONT)
        wait_until(lambda: Recording(work, "x.sonde").total("blocked") >= 300e6)
    finally:
        os.killpg(job, signal.SIGKILL)
    assert Recording(work, "x.sonde").stacks(metric="blocked").through("main", "spin").total >= 300e6


def test_program_that_may_not_be_inspected_keeps_its_waiting_time(work):
    script = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); time.sleep(0.3)"  # PR_SET_DUMPABLE
    result, recording = record(work, "python3", "-c", script)
    assert recording.stacks(metric="wait").through("[unreadable]").total >= 290e6
    assert "have no stacks" in result.stderr


def test_budget_adds_up_and_idle_threads_do_not_drown_it(work):
    summary, _, _ = record_waits(work, "crowd")
    budget = budget_of(summary)
    parts = ("user", "system", "on a CPU, but not sampled", "children", "waiting", "not recorded")
    assert sum(budget.get(part, 0) for part in parts) == pytest.approx(100, abs=2)
    assert budget["clock_nanosleep in nap"] > 2.5 * budget["user"] > 0, summary
    assert budget.get("clock_nanosleep in idle", 0) < budget["clock_nanosleep in nap"] / 2, summary


def test_budget_follows_a_parent_to_the_child_that_it_waits_for(work):
    result, _ = record(work, "sh", "-c", f"{work.compile('steps.c')} spin=200; sleep 0.2; true")
    budget = budget_of(result.check().stderr)
    assert budget["steps"] == pytest.approx(budget["children"], abs=5)
    [sleep] = (share for name, share in budget.items() if re.fullmatch(r"clock_nanosleep.*\(sleep\)", name))
    assert sleep == pytest.approx(budget["steps"], rel=0.3), result.stderr


def test_budget_names_the_caller_of_a_runtime_that_waits(work):
    summary, _, _ = record_waits(work, "three", "-Dnap=_ZN5alloc5boxed4call17h0123456789abcdefE")
    assert "clock_nanosleep in three_ways" in budget_of(summary), summary


def test_summary_can_go_to_a_file_or_nowhere(work):
    assert record(work, "true", flags=("--report-to", "summary.txt"))[0].check().stderr == ""
    assert "Wall time" in (work.path / "summary.txt").read_text()
    assert record(work, "true", flags=("-q",))[0].check().stderr == ""
    result, _ = record(work, "touch", "ran", flags=("--report-to", "missing/summary.txt"))
    assert (result.status, (work.path / "ran").exists()) == (125, False)
