"""Attaching to a program that runs already, and steering a recording from outside."""

import os
import resource
import signal
import subprocess

import pytest

from harness import BUILD, Recording, wait_until

pytestmark = pytest.mark.usefixtures("sampling")

WORK = 100e6  # What server.c computes for each order.


def order(server, *lines):
    for line in lines:
        os.write(server.popen.stdin.fileno(), f"{line}\n".encode())
        assert server.read_line() == "done"


def assert_unharmed(server):
    order(server, "first")
    assert server.finish().check().stdout == "0 interruptions\n"


def assert_computed(work, *functions, never=()):
    stacks = Recording(work, "x.sonde").stacks()
    for function in functions:
        assert stacks.through(function, "spin").total == pytest.approx(WORK, rel=0.3), stacks
    for function in never:
        assert stacks.through(function).total == 0, stacks
    assert stacks.total == pytest.approx(len(functions) * WORK, rel=0.3, abs=20e6), stacks
    assert stacks.share("[truncated]") < 0.02, stacks


@pytest.fixture
def server(work):
    process = work.start(work.compile("server.c", "-pthread"))
    assert int(process.read_line()) == process.pid
    return process


def attach(work, pid, *flags, **options):
    """Returns once samples are being taken."""
    recorder = work.start("sonde", "record", "-o", "x.sonde", "-p", str(pid), *flags, **options)
    wait_until(lambda: recorder.popen.poll() is not None or work.sonde("info", "x.sonde").status == 0)
    return recorder


def stop(recorder, number=signal.SIGINT):
    os.kill(recorder.pid, number)
    return recorder.finish().check()


def test_old_and_new_threads_and_new_children_are_recorded_and_the_past_is_not(work, server):
    order(server, "first")
    recorder = attach(work, server.pid)
    order(server, "second", "pool", "thread", "child")
    stop(recorder)
    assert_computed(work, "second", "in_pool", "in_new_thread", "in_child", never=["first"])
    info = Recording(work, "x.sonde").info
    assert info["status"] == "complete"
    assert [(process["command"], process["exit"]) for process in info["processes"]][0] == ("./server", None)
    assert_unharmed(server)


def test_children_shorter_than_a_period_are_sampled(work, server):
    os.sched_setaffinity(server.pid, {min(os.sched_getaffinity(0))})  # Where parent and child swap their events.
    recorder = attach(work, server.pid)
    order(server, "swarm")
    stop(recorder)
    stacks = Recording(work, "x.sonde").stacks()
    assert stacks.through("swarm", "spin").total >= 0.5 * 800 * 0.6e6, stacks


def test_duration_ends_it_and_threads_that_never_ran_wait_all_along(work, server):
    order(server, "sleepers")
    result = work.sonde("record", "-p", str(server.pid), "--duration", "0.3").check()
    assert "sonde report server.1.sonde" in result.stderr
    recording = Recording(work, "server.1.sonde")
    stacks = recording.stacks(metric="wait")
    main = stacks.through("main", "serve", "[syscall read]").total
    assert 300e6 <= main
    assert stacks.through("sleeper", "[syscall epoll_wait]").total == pytest.approx(101 * main, rel=0.02), stacks
    assert_unharmed(server)


def test_thread_that_is_running_at_the_start_counts_from_then(work):
    busy = work.start(work.compile("steps.c"), "say=ready", "spin=100000")
    busy.read_line()
    work.sonde("record", "-o", "x.sonde", "-p", str(busy.pid), "--duration", "0.3").check()
    recording = Recording(work, "x.sonde")
    assert recording.total("wall") == pytest.approx(recording.info["wall_time"], rel=0.05)
    assert recording.stacks().share("main", "spin") > 0.8


def test_exit_of_the_target_ends_it(work, server):
    recorder = attach(work, server.pid)
    order(server, "second")
    server.finish().check()
    recorder.finish().check()
    assert_computed(work, "second")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_signal_ends_the_recording_and_not_the_target(work, server, number):
    stop(attach(work, server.pid), number)
    assert Recording(work, "x.sonde").info["status"] == "complete"
    assert_unharmed(server)


def test_process_whose_first_thread_has_ended(work, server):
    order(server, "retire")
    wait_until(lambda: "zombie" in work.run("cat", f"/proc/{server.pid}/status").stdout)
    recorder = attach(work, server.pid)
    order(server, "second")
    stop(recorder)
    assert_computed(work, "second")


def test_program_that_was_deleted_since_it_started(work, server):
    os.remove(work.path / "server")
    recorder = attach(work, server.pid)
    order(server, "second")
    stop(recorder)
    assert_computed(work, "second")


def test_other_mount_and_pid_namespaces(work):
    unshare = ("unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork")
    (work.path / "inner").mkdir()
    if work.run(*unshare, "mount", "-t", "tmpfs", "none", "inner").status != 0:
        pytest.skip("this user may not create namespaces")
    program = work.compile("server.c", "-pthread")
    work.compile("steps.c", output="inner/server")  # What the same path means outside.
    server = work.start(*unshare, "sh", "-c", f"mount -t tmpfs none inner && cp {program} inner && exec inner/server")
    assert server.read_line() == "1"
    recorder = attach(work, server.pid, "--descendants")
    order(server, "second", "thread", "child")
    stop(recorder)
    assert_computed(work, "second", "in_new_thread", "in_child")


def test_children_that_run_already_are_mentioned(work):
    shell = work.start("sh", "-c", f"{work.compile('steps.c')} say=ready read; true")
    shell.read_line()
    assert "--descendants" in work.sonde("record", "-p", str(shell.pid), "--duration", "0.05").check().stderr


def test_targets_that_exit_during_the_attach_give_a_result_or_a_reason(work):
    for delay in range(20):
        result = work.run("sh", "-c", f"sleep 0.00{delay:02} & exec sonde record -q -o x.sonde -p $!")
        assert result.status == 0 or (result.status == 125 and "cannot attach" in result.stderr), result


def test_missing_process_is_refused_and_leaves_no_file(work):
    result = work.sonde("record", "-p", "99999999")
    assert result.status == 125 and "no such process" in result.stderr
    assert list(work.path.glob("*.sonde")) == []


def test_another_users_process_is_refused_with_the_remedy(work):
    if work.run("cat", "/proc/1/maps").status == 0:
        pytest.skip("process 1 is this user's")
    result = work.sonde("record", "-p", "1")
    assert result.status == 125 and "sudo" in result.stderr


@pytest.mark.parametrize("files", [8, 16, 64])
def test_too_few_descriptors_are_refused_with_the_remedy(work, server, files):
    order(server, "sleepers")
    result = work.sonde("record", "--engine", "perf", "-p", str(server.pid), limits={resource.RLIMIT_NOFILE: files})
    assert result.status == 125 and "ulimit -n" in result.stderr
    assert_unharmed(server)


def test_no_locked_memory_still_gives_a_profile(work, server):
    recorder = attach(work, server.pid, limits={resource.RLIMIT_MEMLOCK: 0})
    order(server, "second")
    stop(recorder)
    assert Recording(work, "x.sonde").stacks().through("second", "spin").total > 0


def test_whole_machine_is_refused_with_the_remedy_or_works(work):
    result = work.sonde("record", "-a", "--duration", "0.1")
    assert (work.path / "machine.1.sonde").exists() if result.status == 0 else "sudo" in result.stderr


def test_whole_machine_has_every_process_and_the_kernel(work, server):
    script = f"echo second >/proc/{server.pid}/fd/0; dd if=/dev/zero of=/dev/null bs=1M count=3000; sleep 0.3"
    done = subprocess.run([BUILD / "bin/sonde", "record", "-a", "-o", "x.sonde", "sh", "-c", script], cwd=work.path,
                          capture_output=True, text=True, timeout=120)
    if done.returncode == 125 and "sudo" in done.stderr:
        pytest.skip("recording the whole machine needs privilege")
    recording = Recording(work, "x.sonde")
    assert recording.stacks("--process", str(server.pid)).through("main", "second", "spin").total > 0
    assert recording.stacks("--process", "dd").share("read", "[kernel]", "read") > 0.5


def steer(work, recorder, number, kind):
    """Sends the signal, and waits until the file tells of it."""
    def seen():
        return Recording(work, "x.sonde").info[kind]
    before = seen()
    os.kill(recorder.pid, number)
    wait_until(lambda: seen() != before)


@pytest.mark.parametrize("pause, resume", [
    (signal.SIGUSR1, signal.SIGUSR1), (signal.SIGRTMIN + 1, signal.SIGRTMIN + 2),
])
def test_only_what_runs_between_resume_and_pause_is_recorded(work, pause, resume):
    recorder = work.start("sonde", "record", "--paused", "-o", "x.sonde", work.compile("server.c", "-pthread"))
    recorder.read_line()
    order(recorder, "first", "child")
    steer(work, recorder, resume, "pauses")
    order(recorder, "second", "pool")
    steer(work, recorder, pause, "pauses")
    order(recorder, "thread")
    result = recorder.finish().check()
    assert result.stdout == "0 interruptions\n"
    assert f"kill -USR1 {recorder.pid}" in result.stderr and "not recorded" in result.stderr
    assert_computed(work, "second", "in_pool", never=["first", "in_child", "in_new_thread"])


def test_mark_divides_the_run(work, server):
    recorder = attach(work, server.pid)
    order(server, "first")
    steer(work, recorder, signal.SIGUSR2, "marks")
    order(server, "second")
    stop(recorder)
    recording = Recording(work, "x.sonde")
    [mark] = recording.info["marks"]
    after = recording.stacks("--time", f"{mark['time'] / 1e9}:")
    assert (after.through("first").total, after.share("second") > 0.8) == (0, True), after


def test_duration_with_a_command_ends_the_file_and_waits_for_the_command(work):
    recorder = work.start("sonde", "record", "-o", "x.sonde", "--duration", "0.1", "sh", "-c", "echo; read x; exit 7")
    recorder.read_line()
    wait_until(lambda: Recording(work, "x.sonde").info["status"] == "complete")
    assert recorder.finish(stdin="\n").status == 7
