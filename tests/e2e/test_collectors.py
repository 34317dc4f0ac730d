"""What the heap, lock and I/O collectors share, and the three in one run."""

import os
import signal
import time

import pytest

from harness import record
from live_probes import Recorder, changed_code, launch

ALL = ("--heap", "--locks", "--io")
PLAIN = ("-fno-builtin", "-fno-optimize-sibling-calls", "-pthread", "-w")
MIXES = [("--heap",), ALL, (*ALL, "--calls", "leaf"), (*ALL, "--engine", "timer")]
METRICS = ("allocs alloc-bytes temporary-allocs mmap-bytes peak-bytes leaks leak-bytes lock-wait lock-waits lock-blame "
           "deadlocks io-time io-ops read-bytes write-bytes").split()


def run_cases(work, *cases, flags=ALL, build=()):
    result, recording = record(work, work.program("odd_stacks.c", *PLAIN, *build), *cases, flags=flags)
    return result.check().stdout, recording


def paths(recording, metric="allocs"):
    """The totals of the stacks that pass through `leaf`, from below `main` to there."""
    totals = {}
    for frames, value in recording.stacks(metric=metric).through("leaf").rows:
        path = frames[frames.index("main") + 1 if "main" in frames else 0:frames.index("leaf")]
        totals[path] = totals.get(path, 0) + value
    return totals


def test_deep_stacks_are_whole_or_marked(work):
    found = paths(run_cases(work, "deep")[1])
    cut = [path for path in found if path[0] == "[truncated]"]
    assert [set(path[1:]) for path in cut] == [{"shallow_after_deep"}]
    assert sorted(len(path) for path in found if path[0] == "deep") == [5, 102, 1502]


@pytest.mark.parametrize("build", [(), ("-fno-omit-frame-pointer",)], ids=["plain", "frame pointers"])
@pytest.mark.parametrize("flags", MIXES, ids=" ".join)
def test_return_addresses_that_alloca_skips_are_not_frames(work, flags, build):
    assert paths(run_cases(work, "same_place", flags=flags, build=build)[1]) == {
        ("same_place", "long_way", "reach_down_to"): 10, ("same_place", "reach_down_to"): 10}


def test_code_in_several_segments_is_unwound(work):
    apart = ("-ffunction-sections", "-no-pie", "-Wl,--unique=.text.same_place", "-Wl,-T,apart.ld")
    work.write("apart.ld", "SECTIONS { .apart 0x900000 : { *(.text.same_place .text.leaf) } } INSERT AFTER .bss;")
    assert paths(run_cases(work, "same_place", build=apart)[1]) == {
        ("same_place", "long_way", "reach_down_to"): 10, ("same_place", "reach_down_to"): 10}


def test_coroutines_have_their_own_stacks(work):
    found = paths(run_cases(work, "coroutines")[1])
    assert {path[-1]: count for path, count in found.items()} == {
        "coroutine": 100, "coroutines": 99, "other_coroutine": 1}


def test_memory_above_a_stack_may_be_unmapped(work):
    recording = run_cases(work, "lone_stack")[1]
    assert recording.stacks(metric="write-bytes").through("interrupted", "on_signal").total == 2


@pytest.mark.parametrize("case", ["storm", "storm_aside"])
def test_signal_handlers_that_interrupt_hooks_are_counted(work, case):
    output, recording = run_cases(work, case)
    rounds, signals = map(int, output.split())
    written = recording.stacks(metric="write-bytes")
    assert sum(paths(recording).values()) == rounds
    assert written.through("on_signal").total == signals
    assert written.total == rounds + signals + len(output)


def test_stacks_are_right_after_jumps_out_of_hooks(work):
    recording = run_cases(work, "jumps")[1]
    assert paths(recording) == paths(recording, "write-bytes") == {("jumps", "after_jumps"): 1}


@pytest.mark.parametrize("build", [(), ("-fexceptions",), ("-static",)], ids=["jumps", "unwinds", "static"])
@pytest.mark.parametrize("flags", [ALL, (*ALL, "--calls", "read", "--calls", "block")], ids=" ".join)
def test_calls_of_cleanup_handlers_are_not_part_of_the_cancelled_call(work, flags, build):
    recording = run_cases(work, "cancel", flags=flags, build=build)[1]
    for metric in ("allocs", "write-bytes"):
        assert recording.stacks(metric=metric).through("block", "clean_up").total == 10
    assert recording.total("deadlocks") == 0


def test_short_threads_with_small_stacks(work):
    recording = run_cases(work, "churn")[1]
    for metric in ("allocs", "write-bytes"):
        assert recording.stacks(metric=metric).through("start_thread", "brief", "leaf").total == 600


def test_many_laps_of_the_ring_and_a_kill_lose_nothing(work):
    result, recording = record(work, work.program("odd_stacks.c", *PLAIN), "laps", "killed", flags=ALL)
    assert result.status == 128 + signal.SIGKILL
    expected = {}
    for i in range(50000):
        path = ("laps", *["descend"] * (i * 7 % 61 + 1))
        expected[path] = expected.get(path, 0) + 1
    assert paths(recording) == paths(recording, "write-bytes") == expected


def test_every_metric_has_one_total_in_every_output(work):
    recording = run_cases(work, "cancel", "coroutines")[1]
    for metric in METRICS:
        total = recording.total(metric)
        assert recording.report("--metric", metric)["total"] == total == recording.stacks(metric=metric).total, metric


@pytest.mark.parametrize("threads", ["tsh", "fd"])
def test_visits_leave_the_target_as_it_was(work, threads):
    target = launch(work, "hammer.cpp", threads)
    for extra in [(), ("--calls", "hot_*"), ("--engine", "timer"), ("--no-cpu",)]:
        work.sonde("record", "-o", "x.sonde", "-p", str(target.pid), "--duration", "0.1", *ALL, *extra).check()
    if "d" not in threads:
        assert changed_code(target.pid) == set()
    assert target.finish().check().stdout == "0 faults\n"


def test_target_outlives_a_killed_recorder(work):
    target = launch(work, "hammer.cpp", "tth")
    for _ in range(2):
        recorder = Recorder(work, target.pid, *ALL)
        os.kill(recorder.process.pid, signal.SIGKILL)
        recorder.process.finish()
    recorder = Recorder(work, target.pid, *ALL, file="last.sonde")
    time.sleep(0.2)
    os.kill(recorder.process.pid, signal.SIGINT)
    recorder.process.finish().check()
    assert changed_code(target.pid) == set()
    assert target.finish().check().stdout == "0 faults\n"
    thrown = recorder.recording.stacks(metric="allocs").where(lambda frames: "hot_throw" in ";".join(frames))
    assert thrown.total == thrown.through("start_thread").total > 0
