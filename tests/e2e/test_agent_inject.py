"""The timer engine attaches to a running program through ptrace, and leaves it as it was."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import Recording, wait_until

WORK = 100e6  # What server.c computes for each order.


@pytest.fixture(autouse=True)
def ptrace_is_allowed():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()) > 0:
        pytest.skip("Yama lets this user trace only its own children")


def order(server, *lines):
    for line in lines:
        os.write(server.popen.stdin.fileno(), f"{line}\n".encode())
        assert server.read_line() == "done"


def attach_command(pid, *flags, denied="perf_event_open"):
    return "./deny", denied, "sonde", "record", "-o", "x.sonde", "-p", str(pid), *flags


def attach(work, pid, *flags):
    recorder = work.start(*attach_command(pid, *flags))
    wait_until(lambda: recorder.popen.poll() is not None or work.sonde("info", "x.sonde").status == 0)
    return recorder


def stop(recorder):
    os.kill(recorder.pid, signal.SIGINT)
    recorder.finish().check()


def start(work, source, *arguments, flags=(), launcher=()):
    work.program("deny.c")
    process = work.start(*launcher, work.program(source, "-pthread", *flags), *arguments)
    process.read_line()
    return process


def footprint(pid):
    folder = Path(f"/proc/{pid}")
    status = re.findall(r"(?:SigIgn|SigCgt|TracerPid).*", (folder / "status").read_text())
    timers = (folder / "timers").read_text() if (folder / "timers").exists() else ""
    return (folder / "maps").read_text(), sorted(os.listdir(folder / "fd")), status, timers


def assert_computed(work, *functions):
    stacks = Recording(work, "x.sonde").stacks()
    for function in functions:
        assert 0.5 * WORK <= stacks.through(function, "spin").total <= 1.1 * WORK, stacks
    assert stacks.total == pytest.approx(len(functions) * WORK, rel=0.2), stacks


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_old_and_new_threads_and_new_children_are_recorded_and_the_past_is_not(work, flags):
    server = start(work, "server.c", flags=flags)
    order(server, "first")
    recorder = attach(work, server.pid)
    order(server, "second", "pool", "thread", "child")
    stop(recorder)
    assert_computed(work, "second", "in_pool", "in_new_thread", "in_child")
    assert server.finish().check().stdout == "0 interruptions\n"


def test_other_mount_and_pid_namespaces(work):
    unshare = ("unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc")
    if work.run(*unshare, "true").status != 0:
        pytest.skip("this user may not create namespaces")
    server = start(work, "server.c", launcher=unshare)
    recorder = attach(work, server.pid, "--descendants")
    order(server, "second", "thread", "child")
    stop(recorder)
    assert_computed(work, "second", "in_new_thread", "in_child")


def test_children_too_short_to_be_found_are_counted_or_warned_of(work):
    work.program("deny.c")
    loop = f"for i in $(seq 200); do {work.program('steps.c')} spin=0.5; done"
    shell = work.start("sh", "-c", f"while read x; do {loop}; echo done; done")
    recorder = attach(work, shell.pid)
    order(shell, "go")
    stop(recorder)
    recording = Recording(work, "x.sonde")
    missed = re.search(r"child processes used ([.\d]+) s", "".join(recording.info["warnings"]))
    assert recording.total() + (float(missed[1]) * 1e9 if missed else 30e6) >= 100e6


def test_exec_is_followed(work):
    work.program("deny.c")
    shell = work.start("sh", "-c", f"while read x; do exec {work.program('steps.c')} spin=200; done")
    recorder = attach(work, shell.pid)
    shell.finish(stdin="go\n").check()
    recorder.finish().check()
    recording = Recording(work, "x.sonde")
    assert recording.info["processes"][0]["command"] == "./steps spin=200"
    assert recording.stacks().share("main", "spin") >= 0.7


@pytest.mark.parametrize("threads", ["ce", "cd"])
def test_attaching_again_and_again_leaves_nothing_behind(work, threads):
    target = start(work, "steady.c", threads)
    wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/fd")) == 4 + threads.count("e"))
    before = footprint(target.pid)
    samples = 0
    for _ in range(8):
        work.run(*attach_command(target.pid, "--duration", "0.05")).check()
        samples += Recording(work, "x.sonde").info["samples"]
    assert footprint(target.pid) == before
    assert samples > 0
    assert target.finish().check().stdout == "0 faults\n"


def test_tick_does_not_wake_the_sleeper_that_brings_the_agent_to_new_threads(work):
    target = start(work, "steady.c", "s")
    work.run(*attach_command(target.pid, "--duration", "0.8")).check()
    assert target.finish().check().stdout == "0 faults\n"


def test_recorder_may_be_killed_at_any_point(work):
    target = start(work, "steady.c", "cd")
    for step in range(40):
        recorder = work.start(*attach_command(target.pid, "--duration", "0.002"))
        time.sleep(step * 0.0005)
        os.kill(recorder.pid, signal.SIGKILL)
        recorder.finish()
    work.run(*attach_command(target.pid, "--duration", "0.2")).check()
    assert Recording(work, "x.sonde").stacks().through("compute", "mix").total > 0
    assert target.finish().check().stdout == "0 faults\n"


def test_timers_stop_when_the_recorder_is_killed(work):
    target = start(work, "steady.c", "c")
    recorder = attach(work, target.pid)
    wait_until(lambda: Recording(work, "x.sonde").info["samples"])
    os.kill(recorder.pid, signal.SIGKILL)
    wait_until(lambda: footprint(target.pid)[-1] == "")
    assert target.finish().check().stdout == "0 faults\n"


def test_denied_ptrace_is_refused_with_the_remedy(work):
    target = start(work, "steady.c", "c")
    result = work.run(*attach_command(target.pid, "--engine", "timer", denied="ptrace"))
    assert result.status == 125
    assert "seccomp filter denies ptrace" in result.stderr and "SYS_PTRACE" in result.stderr
    assert list(work.path.glob("*.sonde")) == []


def test_program_with_a_seccomp_filter_of_its_own_is_left_alone(work):
    target = start(work, "steady.c", "c", launcher=("./deny", "timer_create"))
    result = work.sonde("record", "--engine", "timer", "-p", str(target.pid))
    assert result.status == 125 and "seccomp filter of its own" in result.stderr
    assert target.finish().check().stdout == "0 faults\n"
