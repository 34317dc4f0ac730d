"""The timer engine, under seccomp filters that really deny what it must do without."""

import json
import os
import shutil
import signal

import pytest

from harness import ROOT, Recording, wait_until

AWKWARD = ROOT / "tests/awkward"
# These try only what both engines share, or what other tests here do.
LEFT_OUT = {"lld_inlined", "debug_frame", "exceptions", "odd_names", "static_glibc", "short_threads"}
CASES = [case for case in json.loads((AWKWARD / "cases.json").read_text())
         if "stack" in case and case["name"] not in LEFT_OUT]
NO_PERF = "perf_event_open"
NOTHING = "perf_event_open,ptrace,process_vm_readv"


def record(work, *command, denied=NO_PERF, flags=()):
    result = work.run(work.program("deny.c"), denied, "sonde", "record", "-o", "x.sonde", *flags, "--", *command)
    return result, Recording(work, "x.sonde")


def warnings_of(recording):
    return "\n".join(recording.info["warnings"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_awkward_program_runs_unchanged_with_its_time_in_the_known_stack(work, case):
    work.build("sh", "-c", case["build"], env={"SRC": str(AWKWARD)})
    shutil.copytree(work.path, work.path / "native")
    native = work.start(*case["run"], cwd=work.path / "native")
    result, recording = record(work, *case["run"], flags=("--wait-all",))
    assert (result.status, result.stdout) == (case["exit"], native.finish().stdout), result.stderr
    assert recording.info["samples"] >= 10
    stacks = recording.stacks()
    assert stacks.share(*case["stack"]) >= case["share"] - 0.1, stacks


@pytest.mark.parametrize("denied", [NO_PERF, NOTHING])
def test_auto_falls_back_and_says_so(work, denied):
    result, recording = record(work, work.program("call_chain.c"), denied=denied)
    assert "fell back to the timer engine" in result.check().stderr
    assert recording.info["engine"] == "timer"
    assert recording.stacks().share("_start", "main", "outer", "inner", "spin") >= 0.9
    assert recording.stacks().through("spin").total == pytest.approx(300e6, rel=0.1)


@pytest.mark.parametrize("kind, stack, share", [
    ("many-threads", ("work", "spin"), 0.6),
    ("short-threads", ("[estimated]", "work", "spin"), 0.3),
    ("short-processes", ("short_processes", "spin"), 0.2),
    ("system", ("main", "[kernel]"), 0.8),
], ids=lambda value: value if isinstance(value, str) else "")
def test_total_matches_getrusage_and_lies_where_it_was_spent(work, kind, stack, share):
    result, recording = record(work, work.program("cpu_usage.c", "-pthread"), kind)
    assert recording.total() == pytest.approx(sum(map(int, result.check().stdout.split())), rel=0.03)
    stacks = recording.stacks()
    assert stacks.share(*stack) >= share, stacks


@pytest.mark.parametrize("denied, flag", [(NO_PERF, "-static"), (NOTHING, "-O0")])
def test_sleep_pipe_and_computing_each_get_their_time(work, denied, flag):
    result, recording = record(work, work.program("waits.c", "-pthread", flag), "three", denied=denied)
    took = {name: int(time) for name, time in map(str.split, result.check().stdout.splitlines())}
    wall = recording.stacks("--process", str(recording.info["processes"][0]["pid"]), metric="wall")
    # A busy machine delays the looks; `./dev bench timer` has the exact figure.
    assert wall.through("main", "nap").total == pytest.approx(took["nap"], rel=0.2), wall
    assert wall.through("main", "fetch", "[syscall read]").total == pytest.approx(200e6, rel=0.25), wall
    assert recording.stacks().through("main", "spin").total == pytest.approx(100e6, rel=0.25)


@pytest.mark.parametrize("way", ["dozes", "one-cpu", "crowd"])
def test_cpu_and_wait_add_up_to_each_threads_life(work, way):
    _, recording = record(work, work.program("waits.c", "-pthread"), way)
    for row in recording.report("--view", "threads")["rows"]:
        assert row["cpu"] + row["wait"] == pytest.approx(row["lifetime"], rel=0.02, abs=5e6), row
    if way == "one-cpu":
        assert recording.stacks(metric="preempted").through("spin").total > 200e6
        assert recording.stacks(metric="blocked").through("spin").total == 0


def test_threads_have_their_names(work):
    result, recording = record(work, work.program("named_threads.c", "-pthread"))
    tids = {name: int(tid) for name, tid in map(str.split, result.check().stdout.splitlines())}
    assert tids.items() <= {thread["name"]: thread["tid"] for thread in recording.info["threads"]}.items()


def test_descendants_have_their_arguments_and_statuses(work):
    work.program("steps.c")
    _, recording = record(work, "sh", "-c", "./steps exit=3; for i in $(seq 20); do /bin/true; done; exit 5")
    found = [(process["command"], process["exit"]) for process in recording.info["processes"]]
    assert found[1:] == [("./steps exit=3", 3), ("seq 20", 0)] + [("/bin/true", 0)] * 20


def test_wait_all_finds_a_daemon_whose_parent_is_gone_at_once(work):
    _, recording = record(work, work.program("steps.c"), "daemon", "spin=100", flags=("--wait-all",))
    assert recording.stacks().through("main", "spin").total >= 80e6


@pytest.mark.parametrize("flag, denied, cause", [("-static", NOTHING, "denies ptrace"), ("-m32", NO_PERF, "32-bit")])
@pytest.mark.parametrize("launcher", [(), ("sh", "-c", '"$0"; true')], ids=["command", "child"])
def test_program_that_cannot_be_entered_is_named_and_counted(work, flag, denied, cause, launcher):
    program = work.program("call_chain.c", flag)
    result, recording = record(work, *launcher, program, denied=denied)
    if (result.status or recording.total() < 100e6) and work.run("sh", "-c", program).status != 0:
        pytest.skip("this kernel does not run 32-bit programs")
    result.check()
    assert "into call_chain" in warnings_of(recording) and cause in warnings_of(recording)
    assert recording.stacks("--process", "call_chain").through("[unsampled]").total == pytest.approx(300e6, rel=0.1)


def test_unreadable_program_is_named_and_counted(work):
    program = work.program("call_chain.c")
    (work.path / program).chmod(0o111)
    result, recording = record(work, program)
    result.check()
    assert "call_chain" in warnings_of(recording) and "unreadable" in warnings_of(recording)
    assert recording.stacks().through("[unsampled]").total == pytest.approx(300e6, rel=0.1)


def test_without_timers_the_time_is_still_counted_and_the_cause_is_named(work):
    result, recording = record(work, work.program("call_chain.c"), denied=f"{NO_PERF},timer_create")
    result.check()
    assert "timer" in recording.info["warnings"][-1] and "Operation not permitted" in recording.info["warnings"][-1]
    assert recording.stacks().through("[unsampled]").total == pytest.approx(300e6, rel=0.1)


def test_only_what_runs_between_resume_and_pause_is_recorded(work):
    program = work.program("server.c", "-pthread")
    recorder = work.start("sonde", "record", "--engine", "timer", "--paused", "-o", "x.sonde", program)
    recorder.read_line()
    for order in "first", "second", "thread":
        os.write(recorder.popen.stdin.fileno(), f"{order}\n".encode())
        assert recorder.read_line() == "done"
        before = Recording(work, "x.sonde").info["pauses"]
        os.kill(recorder.pid, signal.SIGUSR1)
        wait_until(lambda: Recording(work, "x.sonde").info["pauses"] != before)
    recorder.finish().check()
    stacks = Recording(work, "x.sonde").stacks()
    assert stacks.through("second", "spin").total == pytest.approx(100e6, rel=0.15), stacks
    assert stacks.total == pytest.approx(100e6, rel=0.15), stacks


@pytest.mark.parametrize("denied, timer, ptrace", [
    (NO_PERF, True, True), (NOTHING, True, False), (f"{NO_PERF},timer_create", False, True),
])
def test_doctor_tells_what_is_left_without_perf(work, denied, timer, ptrace):
    result = work.run(work.program("deny.c"), denied, "sonde", "doctor", "--format", "json")
    checks = {check["feature"]: check for check in json.loads(result.stdout)["checks"]}
    assert result.status == (0 if timer else 1)
    assert (checks["perf sampling"]["works"], checks["timer sampling"]["works"]) == (False, timer)
    assert checks["static programs"]["works"] == ptrace
    if not ptrace:
        assert "seccomp" in checks["running programs"]["detail"] and checks["running programs"]["remedy"]
