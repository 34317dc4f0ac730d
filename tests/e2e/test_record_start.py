"""How `sonde record` finds its command and its output, and what the command inherits."""

import os
import resource
import signal

import pytest

from harness import Recording, record

pytestmark = pytest.mark.usefixtures("sampling")


def files(work):
    return sorted(path.name for path in work.path.iterdir())


@pytest.mark.parametrize("command", ["no-such-command", "./no-such-file"])
def test_missing_command_gives_127_and_no_file(work, command):
    result = work.sonde("record", "--", command)
    assert (result.status, result.stdout) == (127, "")
    assert command in result.stderr
    assert files(work) == []


def test_closed_folder_on_the_path_does_not_turn_127_into_126(work):
    (work.path / "closed").mkdir(mode=0)
    path = f"{work.path}/closed:{work.environment['PATH']}"
    assert work.run("bash", "-c", "no-such-command", env={"PATH": path}).status == 127
    assert work.sonde("record", "--", "no-such-command", env={"PATH": path}).status == 127


@pytest.mark.parametrize("command", ["./plain", "./folder"])
def test_command_that_cannot_run_gives_126_and_no_file(work, command):
    work.write("plain", "#!/bin/sh\n")
    (work.path / "folder").mkdir()
    result = work.sonde("record", "--", command)
    assert result.status == 126
    assert command in result.stderr
    assert files(work) == ["folder", "plain"]


@pytest.mark.parametrize("output", ["missing/x.sonde", "locked/x.sonde", "locked", "/dev/full"])
def test_unwritable_output_fails_before_the_target_starts(work, output):
    (work.path / "locked").mkdir(mode=0o555)
    result, _ = record(work, "touch", "started", file=output)
    assert result.status == 125
    assert output in result.stderr
    assert files(work) == ["locked"]


@pytest.mark.parametrize("command", ["no-such-command", "./bad-interpreter"])
def test_existing_output_survives_a_failed_start(work, command):
    work.write("bad-interpreter", "#!/no/such/interpreter\n", mode=0o755)
    earlier = work.write("x.sonde", "an earlier recording")
    result, _ = record(work, command)
    assert result.status == 127
    assert earlier.read_bytes() == b"an earlier recording"
    assert files(work) == ["bad-interpreter", "x.sonde"]


def test_existing_output_is_replaced_whole(work):
    work.write("x.sonde", "longer than the recording " * 10000)
    result, recording = record(work, "true")
    assert (result.status, recording.info["status"]) == (0, "complete")
    assert b"longer than" not in (work.path / "x.sonde").read_bytes()


def test_default_name_takes_the_first_free_number(work):
    taken = work.write("true.2.sonde", "taken")
    assert "true.1.sonde" in work.sonde("record", "--", "/bin/true").check().stderr
    assert "true.3.sonde" in work.sonde("record", "--", "true").check().stderr
    assert files(work) == ["true.1.sonde", "true.2.sonde", "true.3.sonde"]
    assert taken.read_text() == "taken"


def test_simultaneous_recordings_get_a_file_each(work):
    for process in [work.start("sonde", "record", "--", "true") for _ in range(4)]:
        process.finish().check()
    assert [Recording(work, name).info["status"] for name in files(work)] == ["complete"] * 4


def test_options_end_at_the_command_without_dashes(work):
    result = work.sonde("record", "-o", "x.sonde", "echo", "-o", "y.sonde", "--help")
    assert (result.status, result.stdout) == (0, "-o y.sonde --help\n")
    assert files(work) == ["x.sonde"]


@pytest.mark.parametrize("flags", [
    ("-F", "0"), ("-F", "-5"), ("-F", "fast"), ("--no-such-option",), ("-o", "-"),
], ids=" ".join)
def test_wrong_usage_is_sondes_own_failure(work, flags):
    result, _ = record(work, "touch", "started", flags=flags)
    assert result.status == 125
    assert flags[-1] in result.stderr
    assert files(work) == []


def test_standard_streams_are_the_targets(work):
    result, _ = record(work, "sh", "-c", "cat; echo complaint >&2; exit 3", stdin="one\ntwo")
    assert (result.status, result.stdout) == (3, "one\ntwo")
    assert result.stderr.startswith("complaint\n")


def test_closed_standard_streams_stay_closed(work):
    script = "for fd in 0 1 2; do if test -e /proc/$$/fd/$fd; then exit 1; fi; done"
    result, recording = record(work, "sh", "-c", script, prepare=lambda: os.closerange(0, 3))
    assert result.status == 0
    assert recording.info["status"] == "complete"
    assert recording.info["warnings"] == record(work, "sh", "-c", script, file="open.sonde")[1].info["warnings"]


def unusual_surroundings():
    for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGUSR1})
    resource.setrlimit(resource.RLIMIT_NOFILE, (300, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    os.dup2(0, 7)
    os.umask(0o027)


INHERITED = {
    "environment": ("env",),
    "descriptors": ("ls", "/proc/self/fd"),
    "limits": ("cat", "/proc/self/limits"),
    "signals": ("grep", "-E", "^(Sig(Pnd|Blk|Ign)|ShdPnd)", "/proc/self/status"),
    "attributes": ("grep", "-E", "^(Umask|TracerPid|NoNewPrivs|Seccomp|Cpus_allowed)", "/proc/self/status"),
    "priority": ("nice",),
}


@pytest.mark.parametrize("prepare", [None, unusual_surroundings], ids=["plain", "unusual"])
@pytest.mark.parametrize("what", INHERITED)
def test_target_inherits_what_it_would_without_sonde(work, what, prepare):
    options = {"prepare": prepare, "close_fds": False, "env": {"ODD": "a=b \udcff"}}
    native = work.run(*INHERITED[what], **options).check()
    result, _ = record(work, *INHERITED[what], **options)
    assert result.check().stdout == native.stdout


def test_status_is_known_though_sigchld_is_ignored(work):
    result, _ = record(work, "sh", "-c", "exit 5", prepare=unusual_surroundings)
    assert result.status == 5


@pytest.mark.parametrize("limit", range(5, 17))
def test_few_descriptors_give_a_result_or_the_remedy(work, limit):
    result, _ = record(work, "true", flags=("-q",), limits={resource.RLIMIT_NOFILE: limit})
    assert result.status == 0 or (result.status == 125 and "ulimit -n" in result.stderr), result


def test_proc_of_another_pid_namespace_is_refused_with_the_remedy(work):
    unshare = ("unshare", "--user", "--map-root-user", "--pid", "--fork")
    if work.run(*unshare, "true").status != 0:
        pytest.skip("this user may not create namespaces")
    result = work.run(*unshare, "sonde", "record", "true")
    assert (result.status, files(work)) == (125, [])
    assert "--mount-proc" in result.stderr


def test_summary_may_not_overwrite_the_recording(work):
    result, _ = record(work, "true", flags=("--report-to", "x.sonde"))
    assert (result.status, files(work)) == (125, [])
