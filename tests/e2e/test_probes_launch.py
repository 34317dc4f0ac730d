"""Probes in a command that sonde starts: libraries, values, times, samples beside them, and what sonde says."""

import json
import os
import signal
import time

import pytest

from harness import Recording, record, wait_until
from harness.probing import build, call_counts, probe

pytestmark = pytest.mark.usefixtures("sampling")


@pytest.fixture
def calls(work):
    return build(work, "calls.c")


@pytest.mark.parametrize("way", ["loads_in_turn", "loads_from_threads"])
def test_libraries_that_come_and_go(work, calls, way):
    build(work, "library.c", "-shared", "-fPIC", output="one.so")
    build(work, "library.c", "-shared", "-fPIC", "-O0", output="two.so")
    recording = probe(work, "--calls plugin_step --count plugin_start", calls, way)
    counts = call_counts(recording)
    assert counts["plugin_step"] == 100
    assert counts["plugin_start"] == 100 or way == "loads_from_threads"
    assert recording.info["warnings"] == []


@pytest.mark.parametrize("flags", [(), ("-fno-plt",), ("-static",)], ids=str)
def test_indirect_and_plain_functions_of_libc(work, flags):
    program = build(work, "calls.c", *flags)
    none, many = (call_counts(probe(work, "--calls strlen@* --count getppid", program, "calls_libc", count))
                  for count in ("0000", "1000"))
    assert many["getppid"] == 1000
    assert sum(many.values()) - sum(none.values()) == 2000


@pytest.mark.parametrize("flags", ["--count mix --count widen", "--calls mix --calls widen",
                                   "--values mix(str,long)=str --values widen(long)=long"])
def test_registers_and_errno_are_kept(work, calls, flags):
    assert call_counts(probe(work, flags, calls, "passes_everything")) == {"mix": 100000, "widen": 100000}


def test_values(work, calls):
    recording = probe(work, "--values echo(str,int,long)=str", calls, "passes_strings")
    rows = json.loads(work.sonde("replay", recording.file, "--format", "json").check().stdout)["rows"]
    assert all(row["arguments"] == [row["result"], "-7", str(-1 << 40)] for row in rows)
    texts = [row["result"] for row in rows]
    assert texts.pop(5).startswith("<unreadable 0x")  # It runs into a page that cannot be read.
    assert texts == ['"plain"', '""', '"12345678"', r'"\x1b[2J\"\x0a\xff"', f'"{"x" * 126}"...', "NULL",
                     "<unreadable 0x8>", "<unreadable 0xffffffffffffffff>", '"xxx"']


def test_traps_only_on_request(work):
    calls = build(work, "calls.c", "-no-pie")
    refused = probe(work, "--calls cramped", calls, "calls_cramped")
    assert call_counts(refused) == {}
    assert "--allow-traps" in work.sonde("info", refused.file).stdout
    assert call_counts(probe(work, "--calls cramped --allow-traps", calls, "calls_cramped")) == {"cramped": 100}


def test_times_agree_with_the_programs_clock(work, calls):
    result, recording = record(work, calls, "times_itself", flags=("--calls", "nap"))
    inside, outside = map(int, result.stdout.split()[:2])
    assert 0.999 * inside <= recording.total("call-time") <= 1.001 * outside


@pytest.mark.parametrize("engine, flags", [("perf", ()), ("perf", ("-O0",)), ("perf", ("-static",)), ("timer", ())])
@pytest.mark.parametrize("way", ["works_and_naps", "has_brief_children"])
def test_samples_see_through_probes(work, way, flags, engine):
    patterns = " ".join(f"--calls {name}" for name in ("step", "busy", "nap", "spin", way))
    recording = probe(work, f"--engine {engine} {patterns}", build(work, "calls.c", *flags), way)
    stacks = recording.stacks()
    assert stacks.share("[truncated]") <= 0.02, stacks
    in_calls = stacks.through("busy").where(lambda frames: "[estimated]" not in frames)
    assert in_calls.through("main", way, "busy").total >= 0.98 * in_calls.total, stacks
    if way == "works_and_naps":
        assert stacks.share("main", way, "busy", "[probe]") >= 0.3, stacks
        assert recording.stacks(metric="wait").through("main", way, "nap", "sleep").total >= 80e6


def start_on_cue(work, calls, *flags):
    sonde = work.start("sonde", "record", "-o", "x.sonde", *flags, "--", calls, "steps_on_cue")
    assert sonde.read_line() == "ready"
    return sonde, Recording(work, "x.sonde")


def cue(sonde):
    os.write(sonde.popen.stdin.fileno(), b"\n")


def test_no_call_is_lost_while_the_recorder_stalls(work, calls):
    sonde, recording = start_on_cue(work, calls, "--calls", "step")
    os.kill(sonde.pid, signal.SIGSTOP)
    cue(sonde)
    time.sleep(0.3)
    os.kill(sonde.pid, signal.SIGCONT)
    assert sonde.finish().stdout == "stepped\ndone\n"
    assert call_counts(recording) == {"step": 1000001}


def test_program_outlives_a_recorder_that_it_waits_for(work, calls):
    sonde, recording = start_on_cue(work, calls, "--calls", "step")
    os.kill(sonde.pid, signal.SIGSTOP)
    cue(sonde)
    time.sleep(0.1)
    os.kill(sonde.pid, signal.SIGKILL)
    assert sonde.finish().stdout == "stepped\ndone\n"
    assert recording.info["status"] == "incomplete"


@pytest.mark.parametrize("kind", ["--count", "--calls"])
def test_calls_before_a_resume_are_left_out(work, calls, kind):
    sonde, recording = start_on_cue(work, calls, "--paused", kind, "step")
    os.kill(sonde.pid, signal.SIGUSR1)
    wait_until(lambda: any(row["end"] for row in Recording(work, "x.sonde").info["pauses"]))
    sonde.finish("\n\n").check()
    assert call_counts(recording) == {"step": 1000000}


@pytest.mark.parametrize("flags", ["--count step", "--calls step", "--calls step --no-cpu", "--count step --no-cpu"])
def test_summary_shows_the_calls(work, calls, flags):
    result, recording = record(work, calls, "runs_coroutine", flags=tuple(flags.split()))
    assert result.status == 0
    assert any(line.split()[-1:] == ["step"] and "100" in line.split() for line in result.stderr.splitlines())
    assert ("CPU time" in result.stderr) == ("--no-cpu" not in flags)
    assert "Warning" not in result.stderr and "Next: sonde report" in result.stderr


@pytest.mark.parametrize("pattern, hint", [
    ("calls_crampde", "calls_cramped"), ("folded_away", "inlined into calls_cramped"), ("getppi*", "getppi*@libc"),
    ("step@libnone", "no object 'libnone'"),
])
def test_pattern_that_matches_nothing(work, calls, pattern, hint):
    result, recording = record(work, calls, "calls_cramped", flags=("--calls", pattern))
    assert (result.status, result.stdout) == (0, "done\n")
    assert result.stderr.startswith(f"sonde: '{pattern}' matches no function yet")
    [warning] = recording.info["warnings"]
    assert hint in warning.partition("matched no function")[2]
