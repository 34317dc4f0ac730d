"""Probes go into running programs and come out again, and the programs never notice.

SONDE_ROUNDS=1000 makes the tests of repeated attaching as long as they should be before a release.
"""

import os
import random
import re
import signal
import time
from pathlib import Path

import pytest

from harness import wait_until
from live_probes import Recorder, Watcher, changed_code, launch, order, send

ROUNDS = int(os.environ.get("SONDE_ROUNDS", 6))
WAYS = ["count", "calls", "watch"]


def attach(work, pid, way, *patterns, flags=(), **options):
    probes = [word for pattern in patterns for word in ("--count" if way == "count" else "--calls", pattern)]
    return (Watcher if way == "watch" else Recorder)(work, pid, *probes, *flags, **options)


def brief_visit(way, pid, pattern="hot*"):
    command = ("watch", "--calls") if way == "watch" else ("record", "--no-cpu", "-o", "x.sonde", f"--{way}")
    return "sonde", *command, pattern, "--duration", "0.005", "-p", str(pid)


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def assert_whole(target, output=""):
    assert changed_code(target.pid) == set()
    assert target.finish().check().stdout == output


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
@pytest.mark.parametrize("way", WAYS)
def test_calls_while_attached_are_exact_and_the_code_is_restored(work, way, flags):
    target = launch(work, flags=flags)
    for _ in range(2):
        order(target, "stride 7")
        sonde = attach(work, target.pid, way, "stride", "fail", "jump", "recurse")
        assert "on_call" in changed_code(target.pid)
        order(target, "stride 300000", "threads 1000", "child 50", "fail 3", "jump 4", "recurse 0")
        assert sonde.stop() == {"stride": 320050, "fail": 3, "jump": 4, "recurse": 10}
        assert changed_code(target.pid) == set()
    order(target, "stride 7", "fail 1", "jump 1", "child 1")
    assert_whole(target)


def test_timer_engine_samples_beside_probes(work):
    target = launch(work)
    for _ in range(2):
        sonde = attach(work, target.pid, "calls", "stride", "spin", flags=("--engine", "timer"))
        order(target, "spin 100", "stride 1000", "threads 10", "child 5")
        assert sonde.stop() == {"stride": 1205, "spin": 1}
        assert sonde.recording.stacks().through("main", "spin").total > 30e6
    assert_whole(target)


@pytest.mark.parametrize("ending", ["release", "throw"])
@pytest.mark.parametrize("way, flags", [("calls", ()), ("watch", ()), ("calls", ("-static",))])
def test_call_in_flight_at_detach_ends_well(work, way, flags, ending):
    target = launch(work, flags=flags)
    sonde = attach(work, target.pid, way, "held", "fail")
    order(target, "fail 1", "hold")
    assert sonde.stop() == {"held": 1, "fail": 1}
    assert changed_code(target.pid) == set()
    order(target, ending)
    assert_whole(target)


@pytest.mark.parametrize("is_killed", [False, True], ids=["detached", "killed"])
def test_exception_passes_a_call_from_an_earlier_attach_while_others_fly(work, is_killed):
    target = launch(work)
    sonde = attach(work, target.pid, "calls", "held", "fail")
    order(target, "storm", "hold")
    if is_killed:
        sonde.process.kill_group()
    else:
        sonde.stop()
    for way in WAYS:
        sonde = attach(work, target.pid, way, "stride")
        order(target, "stride 5")
        assert sonde.stop() == {"stride": 5}
        assert "cannot be hooked" not in sonde.said
    order(target, "throw")
    attach(work, target.pid, "count", "stride").stop()
    assert_whole(target)


@pytest.mark.parametrize("orders", [("park",), ("park", "interrupt")], ids=["blocked", "in a handler"])
@pytest.mark.parametrize("way", ["count", "calls"])
def test_thread_in_a_displaced_system_call(work, way, orders):
    target = launch(work)
    order(target, *orders)
    sonde = attach(work, target.pid, way, "parked")
    order(target, "release", *orders)
    assert sonde.stop() == {"parked": 1}
    sonde = attach(work, target.pid, "watch", "parked")
    order(target, "release", *orders)
    assert sonde.stop() == {"parked": 1}
    order(target, "release")
    assert_whole(target)


@pytest.mark.parametrize("orders", [(), ("retire",)], ids=["plain", "first thread ended"])
def test_library_that_is_loaded_meanwhile(work, orders):
    target = launch(work)
    order(target, *orders)
    sonde = attach(work, target.pid, "calls", "plugged", "stride")
    order(target, "plugin 9", "stride 2")
    assert sonde.stop() == {"plugged": 9, "stride": 2}
    assert_whole(target)


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_exec_is_followed(work, flags):
    target = launch(work, flags=flags)
    sonde = attach(work, target.pid, "calls", "stride")
    order(target, "stride 1")
    send(target, "exec")
    assert target.read_line() == str(target.pid)
    order(target, "stride 10", "plugin 0" if not flags else "stride 0")
    assert sonde.stop() == {"stride": 11}
    assert_whole(target)


def test_stopped_job_is_refused_but_can_be_left(work):
    target = launch(work)
    sonde = attach(work, target.pid, "calls", "held")
    order(target, "hold")
    os.kill(target.pid, signal.SIGSTOP)
    wait_until(lambda: state(target.pid) == "T")
    assert sonde.stop() == {"held": 1}
    refusal = work.run(*brief_visit("watch", target.pid))
    assert refusal.status == 125 and "kill -CONT" in refusal.stderr
    wait_until(lambda: state(target.pid) == "T")
    assert changed_code(target.pid) == set()
    # A stop makes epoll_wait fail, also without sonde, and then the program aborts.
    os.kill(target.pid, signal.SIGKILL)


def test_other_mount_and_pid_namespaces(work):
    unshare = ("unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc")
    if work.run(*unshare, "true").status != 0:
        pytest.skip("this user may not create namespaces")
    target = launch(work, launcher=unshare)
    pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
    for way in WAYS:
        sonde = attach(work, pid, way, "stride", "plugged")
        order(target, "stride 1", "threads 10", "child 100", "plugin 0")
        wait_until(lambda: "plugin.so" in changed_code(pid))
        order(target, "plugin 3")
        assert sonde.stop() == {"stride": 201, "plugged": 3}
        assert "children are not followed" in sonde.said
        assert changed_code(pid) == set()
    target.finish().check()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_attaches_to_a_users_process(work):
    target = launch(work)
    for way in WAYS:
        sonde = attach(work, target.pid, way, "stride", user=0, group=0)
        order(target, "threads 10", "child 100")
        assert sonde.stop() == {"stride": 200}
    assert_whole(target)


def test_second_sonde_is_refused_and_leaves_the_first_alone(work):
    target = launch(work)
    first = attach(work, target.pid, "calls", "stride", file="first.sonde")
    for way in WAYS:
        refusal = work.run(*brief_visit(way, target.pid, "other"))
        assert refusal.status == 125 and "another sonde" in refusal.stderr
        order(target, "stride 5")
    work.sonde("record", "--engine", "timer", "--duration", "0.05", "-p", str(target.pid)).check()
    order(target, "stride 5")
    assert first.stop() == {"stride": 20}
    assert_whole(target)


def test_sondes_that_come_at_once_take_turns_or_are_refused(work):
    target = launch(work, "hammer.cpp", "ct")
    for _ in range(ROUNDS // 2):
        for sonde in [work.start(*brief_visit("watch", target.pid)) for _ in range(3)]:
            result = sonde.finish()
            assert result.status == 0 or "another sonde" in result.stderr, result.stderr
    assert_whole(target, "0 faults\n")


def test_target_may_end_at_any_point(work):
    for number in range(2 * ROUNDS):
        target = launch(work)
        sonde = work.start(*brief_visit(WAYS[number % 3], target.pid, "*"))
        time.sleep(number % 12 * 0.002)
        assert target.finish().status == 0
        result = sonde.finish()
        assert result.status == 0 or re.search("no such process|has exited", result.stderr), result.stderr


def footprint(pid):
    """The number of mappings, and their size."""
    sizes = [int(end, 16) - int(start, 16)
             for start, end in re.findall(r"(?m)^(\w+)-(\w+)", Path(f"/proc/{pid}/maps").read_text())]
    return len(sizes), sum(sizes), len(os.listdir(f"/proc/{pid}/fd"))


def test_attaching_again_and_again_leaks_nothing(work):
    target = launch(work, "hammer.cpp", "cccccsst")
    for number in range(len(WAYS) + ROUNDS):
        if number == len(WAYS):
            before = footprint(target.pid)
        work.run(*brief_visit(WAYS[number % 3], target.pid)).check()
        assert changed_code(target.pid) == set()
    assert footprint(target.pid) == before
    assert_whole(target, "0 faults\n")


@pytest.mark.parametrize("threads", ["hh", "ff", "dd"], ids=["threads", "children", "libraries"])
def test_target_that_keeps_changing(work, threads):
    target = launch(work, "hammer.cpp", threads)
    for number in range(ROUNDS):
        result = work.run(*brief_visit(WAYS[number % 3], target.pid), "--calls", "plugged").check()
        assert not re.search("could not be|cannot|missed", result.stderr), result.stderr
    os.kill(target.pid, signal.SIGSTOP)
    wait_until(lambda: all(state(tid) in "TD" for tid in os.listdir(f"/proc/{target.pid}/task")))
    assert changed_code(target.pid) == set()
    os.kill(target.pid, signal.SIGCONT)
    assert target.finish().check().stdout == "0 faults\n"


def test_go_program_with_preempted_goroutines(work):
    target = launch(work, "hammer.go")
    for number in range(ROUNDS):
        work.run(*brief_visit(WAYS[number % 3], target.pid, "main.hot*")).check()
    sonde = attach(work, target.pid, "watch", "main.hot*")
    sonde.until(lambda rows: rows["main.hotLeaf"]["calls"] and rows["main.hotSum"]["calls"])
    sonde.stop()
    assert_whole(target, "0 faults\n")


def test_sonde_may_be_killed_at_any_point(work):
    target = launch(work, "hammer.cpp", "cccccsst" if ROUNDS > 100 else "cst")
    start = time.monotonic()
    work.run(*brief_visit("calls", target.pid)).check()
    span = time.monotonic() - start
    moments = random.Random(1)
    for number in range(3 * ROUNDS):
        sonde = work.start(*brief_visit(WAYS[number % 3], target.pid))
        time.sleep(moments.uniform(0, span))
        sonde.kill_group()
        assert target.popen.poll() is None
    sonde = attach(work, target.pid, "watch", "hot*")
    sonde.until(lambda rows: all(row["calls"] for row in rows.values()))
    sonde.stop()
    assert "memfd" not in Path(f"/proc/{target.pid}/maps").read_text()
    assert_whole(target, "0 faults\n")
