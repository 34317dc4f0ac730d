"""Waits on locks and the blame for them, against what the program itself measured; and deadlocks."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import Recording, record, wait_until

pytestmark = pytest.mark.usefixtures("sampling")

HOLD = 100e6
MUTEXES = ["plain", "recursive", "checked", "robust", "shared", "inherit", "try", "timed", "clock", "timeout"]
LOCKS = {**dict.fromkeys(MUTEXES, ("table+8", "mutex")), "c11": ("c11_mutex", "mutex"), "read": ("rwlock", "rwlock"),
         "write": ("rwlock", "rwlock"), "spin": ("spinlock", "spinlock")}


def durations(stdout):
    return {name: int(ns) for name, ns in map(str.split, stdout.splitlines())}


def record_locks(work, way, *build, flags=(), **options):
    program = work.program("locks.c", "-pthread", *build)
    result, recording = record(work, program, way, flags=("--locks", *flags), **options)
    return recording, durations(result.check().stdout)


def rows_of(recording, *options):
    return recording.report("--view", "locks", *options)["rows"]


def assert_waited(recording, took, function="waiter"):
    """On a busy machine, the waiter may lose the CPU just outside its wait."""
    stacks = recording.stacks(metric="lock-wait")
    assert 0.5 * took <= stacks.through(function).total <= 1.01 * took, stacks


def assert_contended(recording, took, lock, *holder):
    assert_waited(recording, took["waiter"])
    row = rows_of(recording)[0]
    assert (row["lock"], row["kind"]) == lock and row["waits"] == 1 and row["longest"] == row["wait"]
    assert recording.stacks(metric="lock-blame").through(*holder).total == row["wait"]
    assert recording.total("lock-blame") == recording.total("lock-contention") == row["wait"]
    assert recording.total("deadlocks") == 0


@pytest.mark.parametrize("way", LOCKS)
def test_a_wait_is_blamed_on_the_place_that_acquired_the_lock(work, way):
    assert_contended(*record_locks(work, way), LOCKS[way], "main", "contend", "holder")


@pytest.mark.parametrize("way", ["plain", "recursive", "robust", "c11", "write", "spin"])
def test_a_holder_on_the_fast_path_is_known_by_its_function(work, way):
    assert_contended(*record_locks(work, way, env={"LATE": "1"}), LOCKS[way], "[truncated]", "holder")


@pytest.mark.parametrize("flags", ["--engine timer", "--heap --io", "--no-cpu"])
def test_it_works_beside_the_rest(work, flags):
    assert_contended(*record_locks(work, "plain", flags=flags.split()), LOCKS["plain"], "main", "holder")


def test_a_probe_on_the_same_function_sees_every_call(work):
    recording, took = record_locks(work, "plain", flags=("--calls", "pthread_mutex_*lock"), env={"LATE": "1"})
    assert_contended(recording, took, LOCKS["plain"], "holder")
    recording, _ = record_locks(work, "plain", flags=("--calls", "pthread_mutex_lock"), env={"LATE": "1"})
    assert 1001 <= recording.total("calls") <= 1010


@pytest.mark.parametrize("way", ["plain", "recursive", "write", "c11"])
def test_musl(work, way):
    if not shutil.which("musl-gcc"):
        pytest.skip("musl-gcc is missing")
    result, recording = record(work, work.compile("locks.c", "-static", compiler="musl-gcc"), way, flags=("--locks",))
    assert_waited(recording, durations(result.check().stdout)["waiter"], "")
    assert (rows_of(recording)[0]["lock"], rows_of(recording)[0]["kind"]) == LOCKS[way]
    assert recording.total("lock-blame") == recording.total("lock-contention") > HOLD / 2


def test_a_static_program(work):
    assert_contended(*record_locks(work, "plain", "-static"), LOCKS["plain"], "main", "holder")


@pytest.mark.parametrize("way,build", [("condition", ()), ("condition", ("-DOLD_CONDITIONS",)), ("semaphore", ()),
                                       ("barrier", ()), ("join", ())])
def test_other_waiting_is_no_contention(work, way, build):
    recording, took = record_locks(work, way, *build)
    (function, ns), = took.items()
    assert_waited(recording, ns, function)
    assert [row["waits"] for row in rows_of(recording) if row["kind"] == way] == [1]
    assert recording.total("lock-contention") < HOLD / 2


def test_a_cancelled_wait_ends(work):
    recording, _ = record_locks(work, "cancel")
    assert [row["waits"] for row in rows_of(recording) if row["kind"] == "condition"] == [1]


def test_a_woken_thread_goes_on_to_wait_for_the_mutex(work):
    recording, took = record_locks(work, "retake")
    assert_waited(recording, took["waiter"])
    assert rows_of(recording)[0]["lock"] == "table+8"
    assert recording.stacks(metric="lock-blame").through("signaller").total >= 1.9 * HOLD


def test_a_wait_is_shared_among_the_holders(work):
    recording, _ = record_locks(work, "readers")
    blame = recording.stacks(metric="lock-blame")
    assert blame.total == recording.total("lock-contention")
    assert blame.through("second_reader").total > HOLD and blame.through("first_reader").total > HOLD / 10


def test_a_crowd_keeps_its_mutual_exclusion_and_all_of_its_waiting_is_blamed(work):
    recording, _ = record_locks(work, "crowd")
    blame = recording.stacks(metric="lock-blame")
    assert blame.total == pytest.approx(recording.total("lock-contention"), rel=0.01)
    assert blame.share("hammer") > 0.5
    assert [row["kind"] for row in rows_of(recording)] == ["mutex", "join"]


def test_a_lock_that_is_never_contended_leaves_nothing(work):
    recording, _ = record_locks(work, "alone")
    assert recording.total("lock-contention") == 0
    assert "No contention was seen" in work.sonde("report", recording.file, "--view", "locks").check().stdout


@pytest.mark.parametrize("build", [(), ("-static",)])
def test_a_new_lock_at_an_old_address_is_another_lock(work, build):
    recording, _ = record_locks(work, "reuse", *build)
    first, second = (row for row in rows_of(recording) if row["kind"] == "mutex")
    assert first["address"] == second["address"] and first["symbol"] is None
    assert first["first_used"] == "holder" and "holder" in first["lock"]


def test_semaphores_that_are_made_for_one_wait_each_are_one_row(work):
    recording, _ = record_locks(work, "fleeting")
    (row,) = rows_of(recording)
    assert (row["lock"], row["waits"], row["address"]) == ("20 of them, first used in fleeting", 20, None)


def test_a_paused_recording_has_no_waits(work):
    recording, _ = record_locks(work, "plain", flags=("--paused",))
    assert recording.total("lock-wait") == recording.total("lock-waits") == recording.total("lock-blame") == 0


def test_descendants_are_followed(work):
    program = work.program("locks.c", "-pthread")
    result, recording = record(work, "sh", "-c", f"{program} plain; true", flags=("--locks",))
    assert_contended(recording, durations(result.check().stdout), LOCKS["plain"], "main", "holder")


def attach(work, target):
    recorder = work.start("sonde", "record", "--locks", "-o", "x.sonde", "-p", str(target.pid))
    samples = ("report", "x.sonde", "--view", "resources", "--format", "csv")
    wait_until(lambda: work.sonde(*samples).stdout.count("\n") > 1)
    return recorder


def test_a_running_process(work):
    target = work.start(work.program("locks.c", "-pthread"), "plain", env={"GATE": "1"})
    target.read_line()
    recorder = attach(work, target)
    took = durations(target.finish("\n").check().stdout)
    recorder.finish().check()
    assert_contended(Recording(work, "x.sonde"), took, LOCKS["plain"], "main", "holder")


def test_a_program_without_locks_gets_a_statement(work):
    _, recording = record(work, work.program("call_chain.c", "-static", "-s"), flags=("--locks",))
    assert any("lock" in warning for warning in recording.info["warnings"])


def test_a_file_without_locks_is_refused_with_the_remedy(work):
    _, recording = record(work, "true")
    result = work.sonde("report", recording.file, "--view", "deadlocks")
    assert result.status == 1 and "--locks" in result.stderr


def deadlock_program(work):
    return work.program("deadlocks.cpp", "-std=c++17", "-pthread")


def parts_of(recording):
    return {(row["kind"], row["action"], row["lock"].removeprefix("bank::"), re.split("[(<]", row["function"])[0])
            for row in recording.report("--view", "deadlocks")["rows"]}


@pytest.mark.parametrize("way,count", dict(
    inverted=1, writers=1, philosophers=1, condition=1, unsorted=1, sorted=0, gate=0, readers=0, reuse=0,
    **{"half-gate": 1, "read-gate": 1, "one-thread": 0, "try": 0}).items())
def test_only_a_cycle_that_can_close_is_a_potential_deadlock(work, way, count):
    result, recording = record(work, deadlock_program(work), way, flags=("--locks",))
    assert recording.total("deadlocks") == count
    assert ("1 potential" in result.check().stderr) == bool(count)
    if way == "inverted":
        assert parts_of(recording) == {
            ("potential", "holds", "left", "forward"), ("potential", "wants", "right", "forward"),
            ("potential", "holds", "right", "backward"), ("potential", "wants", "left", "backward")}


HANGS = {
    "hang": {("holds", "left", "forward"), ("wants", "right", "forward"), ("holds", "right", "backward"),
             ("wants", "left", "backward")},
    "hang-rwlocks": {(action, lock, "nest") for action in ("holds", "wants") for lock in ("ledger", "journal")},
    "hang-self": {("holds", "left", "forward"), ("wants", "left", "forward")},
    "hang-upgrade": {("holds", "ledger", "nest"), ("wants", "ledger", "nest")},
    "hang-join": {("holds", "left", "forward"), ("wants", "right", "forward")},
}


@pytest.mark.parametrize("way", HANGS)
def test_an_actual_deadlock_is_told_while_the_program_hangs(work, way):
    program = deadlock_program(work)
    with open(work.path / "told", "w") as told:
        recorder = work.start("sonde", "record", "--locks", "-o", "x.sonde", "--", program, way, stderr=told)
    words = {word for _, lock, function in HANGS[way] for word in (lock, function)}
    wait_until(lambda: all(word in (work.path / "told").read_text() for word in words))
    live = Recording(work, "x.sonde")
    assert parts_of(live) >= {("actual", *part) for part in HANGS[way]}
    assert live.total("lock-blame") == live.total("lock-contention") > HOLD

    os.kill(live.info["processes"][0]["pid"], signal.SIGKILL)
    assert recorder.finish().status == 128 + signal.SIGKILL
    assert Recording(work, "x.sonde").total("deadlocks") == 1


@pytest.mark.parametrize("way", ["hang", "hang-self", "hang-join"])
def test_a_process_that_hangs_already(work, way):
    target = work.start(deadlock_program(work), way)
    target.read_line()
    threads = Path(f"/proc/{target.pid}/task")
    wait_until(lambda: all("futex" in (thread / "wchan").read_text() for thread in threads.iterdir()))
    recorder = attach(work, target)
    wait_until(lambda: Recording(work, "x.sonde").total("deadlocks"))
    os.kill(recorder.pid, signal.SIGINT)
    assert "Actual deadlock" in recorder.finish().check().stderr
    recording = Recording(work, "x.sonde")
    assert parts_of(recording) >= {("actual", *part) for part in HANGS[way] if part[0] == "wants"}
    assert recording.total("deadlocks") == 1
