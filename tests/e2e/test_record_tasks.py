"""Every thread and descendant is followed, and is known by its name, arguments and status."""

import resource

import pytest

from harness import Recording, record, wait_until

pytestmark = pytest.mark.usefixtures("sampling")


def by_command(recording):
    return {process["command"]: process for process in recording.info["processes"]}


def test_threads_have_their_names_and_outlive_the_main_thread(work):
    result, recording = record(work, work.compile("named_threads.c", "-pthread"))
    tids = {name: int(tid) for name, tid in map(str.split, result.check().stdout.splitlines())}
    [process] = recording.info["processes"]
    assert {thread["name"]: thread["tid"] for thread in recording.info["threads"]} == {
        "named_threads": process["pid"], **tids}

    stacks = recording.stacks()
    assert stacks.share("light", "spin") == pytest.approx(0.25, abs=0.1), stacks
    assert stacks.share("heavy", "spin") == pytest.approx(0.75, abs=0.15), stacks


def test_fork_vfork_and_posix_spawn_are_followed(work):
    work.compile("steps.c")
    result, recording = record(work, work.compile("spawner.c"))
    assert result.check().stdout == "fork\nvfork\nspawn\n"
    children = [f"./steps spin=100 say={how}" for how in result.stdout.split()]
    assert set(by_command(recording)) == {"./spawner", *children}
    stacks = recording.stacks()
    assert stacks.share("main", "take_step", "spin") >= 0.8, stacks


def test_descendants_have_their_arguments_and_never_a_wrong_status(work):
    work.compile("steps.c")
    statuses = {"./steps pid spin=200 exit=3": 3, "./steps pid spin=200 raise=9": 137, "./steps pid spin=200": 0}
    script = "; ".join([*statuses, "exit 5"])
    result, recording = record(work, "sh", "-c", script)
    assert result.status == 5

    processes = by_command(recording)
    for (command, status), pid in zip(statuses.items(), result.stdout.split(), strict=True):
        assert processes[command]["pid"] == int(pid)
        # Older kernels tell a process's status to its parent alone.
        assert processes[command]["exit"] in (status, None)
    assert recording.info["processes"][0]["exit"] == 5


def test_exec_keeps_the_process_and_takes_the_new_command(work):
    work.compile("steps.c")
    _, recording = record(work, "sh", "-c", "exec ./steps spin=200 exit=4")
    assert by_command(recording)["./steps spin=200 exit=4"]["exit"] == 4
    assert len({process["pid"] for process in recording.info["processes"]}) == 1


def test_processes_too_short_for_a_sample_are_listed(work):
    result, recording = record(work, "sh", "-c", "for i in $(seq 50); do /bin/true; done")
    result.check()
    assert sum("true" in process["command"].split()[0] for process in recording.info["processes"]) == 50


def test_recording_ends_with_the_command_and_names_the_daemon_that_runs_on(work):
    work.compile("steps.c")
    output = work.write("daemon.out", "")
    script = "./steps daemon pid read say=survived; until test -s daemon.out; do sleep 0.01; done"
    recorder = work.start("sonde", "record", "-o", "x.sonde", "--", "sh", "-c", script)
    wait_until(lambda: recorder.popen.poll() is not None)
    pid = int(output.read_text())

    result = recorder.finish(stdin="go on\n").check()
    assert str(pid) in result.stderr and "--wait-all" in result.stderr
    wait_until(lambda: output.read_text() == f"{pid}\nsurvived\n")
    info = Recording(work, "x.sonde").info
    assert info["status"] == "complete"
    assert [process["exit"] for process in info["processes"] if process["pid"] == pid] == [None]


def test_wait_all_records_a_daemon_to_its_end(work):
    command = (work.compile("steps.c"), "daemon", "spin=300", "say=done", "exit=6")
    result, recording = record(work, *command, flags=("--wait-all",))
    assert result.status == 0
    assert (work.path / "daemon.out").read_text() == "done\n"
    stacks = recording.stacks()
    assert stacks.through("main", "spin").total >= 0.7 * 300e6, stacks


def test_more_processes_than_descriptors_cost_no_names(work):
    script = f"for i in $(seq 80); do sleep 100 & all=\"$all $!\"; done; {work.compile('steps.c')} spin=200; kill $all"
    result, recording = record(work, "sh", "-c", script, limits={resource.RLIMIT_NOFILE: 64})
    assert "Too many open files" not in result.check().stderr
    assert recording.stacks().through("main", "spin").total >= 0.7 * 200e6
