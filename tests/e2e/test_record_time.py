"""The `cpu` metric against the kernel's own accounts.

The bounds are wide, since a busy hypervisor's stolen time is on the task clock and not in getrusage. They still catch
time that is dropped or counted twice. `./dev bench record` measures how close the two are.
"""

import resource

import pytest

from harness import record

pytestmark = pytest.mark.usefixtures("sampling")


def record_usage(work, kind, **options):
    """The recording, and the user and system time by getrusage."""
    result, recording = record(work, work.compile("cpu_usage.c", "-pthread"), kind, **options)
    user, system = map(int, result.check().stdout.split())
    return recording, user, system


def assert_close(recorded, true):
    assert 0.9 * true <= recorded <= 1.25 * true


@pytest.mark.parametrize("kind, stack, share", [
    ("user", ("main", "spin"), 0.9),
    ("many-threads", ("work", "spin"), 0.75),
    ("short-threads", ("work", "spin"), 0.5),
    ("short-processes", ("main", "short_processes", "spin"), 0.4),
    ("system", ("[kernel]",), 0.8),
], ids=lambda value: value if isinstance(value, str) else "")
def test_total_matches_getrusage_and_lies_where_it_was_spent(work, kind, stack, share):
    recording, user, system = record_usage(work, kind)
    assert_close(recording.total(), user + system)
    stacks = recording.stacks()
    assert stacks.total == recording.total() == recording.report()["total"]
    assert stacks.share(*stack) >= share, stacks


@pytest.mark.parametrize("script", ["exec {}", "{}; true"], ids=["command", "child"])
def test_freeing_a_process_is_part_of_its_life(work, script):
    result, recording = record(work, "sh", "-c", script.format(work.compile("cpu_usage.c", "-pthread") + " teardown"))
    [row] = recording.report("--view", "threads", "--metric", "wall", "--thread", "cpu_usage")["rows"]
    assert row["cpu"] > sum(map(int, result.check().stdout.split()))
    assert row["total"] == pytest.approx(row["lifetime"], rel=0.02, abs=2e6)


@pytest.mark.parametrize("script", ["exec ./hidden spin=300", "./hidden spin=300; /bin/true; /bin/true"])
def test_time_of_a_program_that_cannot_be_followed_is_its_own_and_unsampled(work, script):
    (work.path / work.compile("steps.c", output="hidden")).chmod(0o111)
    _, recording = record(work, "sh", "-c", script)
    assert any("unreadable program" in warning for warning in recording.info["warnings"])
    heaviest = recording.report("--view", "processes")["rows"][0]
    assert_close(recording.stacks("--process", str(heaviest["pid"])).through("[unsampled]").total, 300e6)


def test_program_that_cannot_be_followed_is_named_though_it_has_gone_when_the_recorder_looks(work):
    (work.path / work.compile("steps.c", output="hidden")).chmod(0o111)
    _, recording = record(work, "sh", "-c", "kill -STOP $PPID; ./hidden spin=100; kill -CONT $PPID")
    if not any(thread["name"] == "hidden" for thread in recording.info["threads"]):
        pytest.skip("this kernel does not report such an exec")
    assert any("hidden is a set-user-ID or unreadable" in warning for warning in recording.info["warnings"])
    assert recording.stacks().share("[unsampled]") > 0.8


def test_sleep_is_not_cpu_time(work):
    result, recording = record(work, "sleep", "0.5")
    result.check()
    assert recording.total() < 100e6


@pytest.mark.parametrize("frequency", [100, 1000, 4000])
def test_frequency_sets_the_number_of_samples_and_not_the_total(work, frequency):
    recording, user, system = record_usage(work, "user", flags=("-F", str(frequency)))
    assert_close(recording.total(), user + system)
    assert recording.info["samples"] + recording.info["lost"] == pytest.approx(0.6 * frequency, rel=0.35)


@pytest.mark.parametrize("limit", [0, 64 * 1024])
def test_small_memlock_limit_still_gives_a_profile(work, limit):
    recording, user, system = record_usage(work, "user", limits={resource.RLIMIT_MEMLOCK: limit})
    assert_close(recording.total(), user + system)
    assert recording.info["samples"] >= 100
    stacks = recording.stacks()
    assert stacks.through("main", "spin").total >= 0.9 * stacks.through("spin").total > 0, stacks


def test_waits_that_were_lost_with_the_samples_are_not_taken_for_cpu_time(work):
    script = f"kill -STOP $PPID; {work.compile('cpu_usage.c', '-pthread')} work-and-sleep; kill -CONT $PPID"
    result, recording = record(work, "sh", "-c", script, flags=("-F", "4000"))
    assert_close(recording.total(), sum(map(int, result.check().stdout.split())))


def test_samples_lost_to_a_stalled_recorder_are_counted_and_their_time_is_kept(work):
    script = f"kill -STOP $PPID; {work.compile('cpu_usage.c', '-pthread')} user; kill -CONT $PPID; ./cpu_usage user"
    result, recording = record(work, "sh", "-c", script, flags=("-F", "4000"))
    assert_close(recording.total(), sum(map(int, result.check().stdout.split())))
    assert recording.info["lost"] > 0
    assert "lost" in result.stderr
