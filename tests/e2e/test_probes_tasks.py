"""Probes count exactly in every thread, signal handler and descendant."""

import re
import resource

import pytest

from harness import Recording, record
from harness.probing import build, call_counts, call_paths, probe

pytestmark = pytest.mark.usefixtures("sampling")

LINKS = {"dynamic": (), "static": ("-static",), "static-pie": ("-static-pie",)}
MIB = 1 << 20


@pytest.mark.parametrize("way, link, flags, workers, steps", [
    ("races", "dynamic", "--count", 8, 1600000), ("races", "static", "--calls", 8, 1600000),
    ("churns", "dynamic", "--calls", 4500, 45000), ("churns 200", "static", "--count", 600, 6000),
    ("churns 200", "dynamic", "--engine timer --calls", 600, 6000),
    ("churns 200", "static", "--engine timer --calls", 600, 6000),
    ("ends_main_thread", "dynamic", "--calls", 3, 150),
])
def test_threads(work, way, link, flags, workers, steps):
    recording = probe(work, f"{flags} worker {flags} step", build(work, "threads.c", *LINKS[link]), *way.split())
    assert call_paths(recording) == {"worker": workers, "worker;step" if "calls" in flags else "step": steps}
    rows = recording.report("--view", "threads", "--metric", "calls")["rows"]
    assert len([row for row in rows if row["total"]]) == workers


def test_short_threads_do_not_use_up_the_address_space(work):
    command = ("prlimit", f"--as={400 * MIB}", build(work, "threads.c"), "churns", "300")
    assert call_counts(probe(work, "--calls step", *command)) == {"step": 9000}


@pytest.mark.parametrize("kind", ["--count", "--calls"])
@pytest.mark.parametrize("way", ["is_interrupted", "is_interrupted_from_above", "escapes_from_below",
                                 "escapes_from_above"])
def test_signal_handlers_that_interrupt_probes(work, way, kind):
    flags = ("-q", kind, "step", kind, "handle", kind, "on_alarm*", "--values", "interrupted()=int")
    result, recording = record(work, build(work, "threads.c"), way, flags=flags)
    assert (result.status, result.stdout) == (0, "done\n")
    steps = int(re.search(r"steps (\d+)", result.stderr)[1])
    counts = call_counts(recording)
    assert (counts["interrupted"], counts["handle"]) == (1, 1000)
    # A handler that jumps away may come between a step and the program's count of it.
    assert 0 <= counts["step"] - steps <= counts.get("on_alarm_escape", 0)
    if kind == "--calls":
        assert all(path.startswith("interrupted") and path.count("step") <= 1 for path in call_paths(recording))
        assert not any(re.search("(on_alarm|handle).*step", path) for path in call_paths(recording))
    assert "77" in work.sonde("replay", recording.file, "--depth", "1").check().stdout.split()


@pytest.mark.parametrize("link", ["dynamic", "static-pie"])
@pytest.mark.parametrize("way", ["forks", "forks_by_system_call", "vforks", "spawns", "forks_and_vforks", "execs",
                                 "daemonizes", "limits_file_size", "is_killed"])
def test_descendants(work, way, link):
    flags = "--calls step --calls third --calls split --calls become"
    recording = probe(work, flags, build(work, "family.c", *LINKS[link]), way)
    assert call_counts(recording)["step"] == 300
    assert not any("become;" in path for path in call_paths(recording))
    assert not any("probes" in warning or "missed" in warning for warning in recording.info["warnings"])


@pytest.mark.parametrize("engine", ["perf", "timer"])
@pytest.mark.parametrize("first, second", [("dynamic", "static"), ("static", "dynamic"), ("static-pie", "static")])
def test_programs_of_both_kinds_start_each_other_under_a_shell(work, first, second, engine):
    programs = " ".join((build(work, "family.c", *LINKS[first], output="first"), "$way",
                         build(work, "family.c", *LINKS[second], output="second")))
    script = f"for way in execs spawns vforks; do {programs}; done"
    assert call_counts(probe(work, f"--engine {engine} --calls step", "sh", "-c", script)) == {"step": 900}


@pytest.mark.parametrize("link", ["dynamic", "static"])
def test_musl(work, link):
    program = build(work, "threads.c", *LINKS[link], compiler="musl-gcc")
    recording = probe(work, "--calls worker --calls step --count *unlock@*", program, "churns", "200")
    assert call_paths(recording).items() >= {"worker": 600, "worker;step": 6000}.items()
    rows = recording.report("--view", "threads", "--metric", "calls", "--focus", "worker")["rows"]
    assert [row["total"] for row in rows if row["total"]] == [11] * 600


def test_strict_sandbox_allows_counting_but_no_clock(work):
    program = build(work, "family.c")
    assert call_counts(probe(work, "--count step", program, "enters_sandbox")) == {"step": 300}
    assert any("sandbox" in text for text in probe(work, "--calls step", program, "enters_sandbox").info["warnings"])


def test_program_that_is_started_by_a_raw_system_call_is_named(work):
    second = build(work, "family.c", output="second")
    recording = probe(work, "--calls step", build(work, "family.c"), "execs_by_system_call", second)
    assert any(warning.startswith("second had no probes") for warning in recording.info["warnings"])


def test_exec_and_exit_are_counted(work):
    flags = "--count execve --count fexecve --calls _exit --count step"
    recording = probe(work, flags, build(work, "family.c"), "execs_descriptor")
    assert call_counts(recording) == {"fexecve": 1, "execve": 1, "_exit": 1, "step": 300}


@pytest.mark.parametrize("limit, value", [(resource.RLIMIT_NOFILE, 32), (resource.RLIMIT_FSIZE, 100000),
                                          (resource.RLIMIT_FSIZE, 20 * MIB), (resource.RLIMIT_AS, 300 * MIB),
                                          (resource.RLIMIT_STACK, MIB // 4), (resource.RLIMIT_MEMLOCK, 0)])
def test_small_limits_give_the_answer_or_a_warning(work, limit, value):
    recording = probe(work, "--calls step", build(work, "family.c"), "spawns", limits={limit: value})
    if value == 100000:
        assert any("ulimit -f" in warning for warning in recording.info["warnings"])
    else:
        assert call_counts(recording) == {"step": 300}


@pytest.mark.parametrize("link", ["dynamic", "static"])
def test_container_that_denies_debugging(work, link):
    program = build(work, "family.c", *LINKS[link])
    result = work.run(work.compile("deny.c"), "ptrace,process_vm_readv,perf_event_open", "sonde", "record", "-o",
                      "x.sonde", "--calls", "step", "--", program, "spawns")
    assert (result.status, result.stdout) == (0, "done\nchild 0\ndone\n")
    recording = Recording(work, "x.sonde")
    if link == "dynamic":
        assert call_counts(recording) == {"step": 300}
    else:
        assert any("has no probes" in warning and "ptrace" in warning for warning in recording.info["warnings"])
