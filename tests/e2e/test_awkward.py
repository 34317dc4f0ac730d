"""Programs that break profilers: each must run as it does natively, and have its time where it says it has."""

import json
import shutil

import pytest

from harness import ROOT, record
from harness.probing import call_counts

AWKWARD = ROOT / "tests/awkward"
CASES = json.loads((AWKWARD / "cases.json").read_text())
MIN_SAMPLES = 20  # A case computes for about 200 ms.


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_runs_unchanged_with_its_time_in_the_known_stack(work, sampling, case):
    work.build("sh", "-c", case["build"], env={"SRC": str(AWKWARD)})
    # A program may change its own files, so the native run gets a copy.
    shutil.copytree(work.path, work.path / "native")
    native = work.run(*case["run"], cwd=work.path / "native")
    assert native.status == case["exit"]

    result, recording = record(work, *case["run"], flags=("--wait-all",))
    assert (result.status, result.stdout) == (native.status, native.stdout), result.stderr
    assert recording.info["status"] == "complete"
    assert recording.info["samples"] >= MIN_SAMPLES
    if "stack" in case:
        stacks = recording.stacks()
        assert stacks.share(*case["stack"]) >= case["share"], stacks


@pytest.mark.parametrize("case", [case for case in CASES if "calls" in case], ids=lambda case: case["name"])
def test_runs_unchanged_with_the_known_calls(work, sampling, case):
    work.build("sh", "-c", case["build"], env={"SRC": str(AWKWARD)})
    copies = {name: work.path / name for name in ("native", "perf", "timer")}
    for copy in copies.values():
        shutil.copytree(work.path, copy, ignore=shutil.ignore_patterns("gocache", *copies))
    native = work.run(*case["run"], cwd=copies["native"])
    patterns = [word for name in case["calls"] for word in ("--calls", name)]
    for engine in ("perf", "timer"):
        result, recording = record(work, *case["run"], flags=("--wait-all", "--engine", engine, *patterns),
                                   file=str(work.path / f"{engine}.sonde"), cwd=copies[engine])
        assert (result.status, result.stdout) == (native.status, native.stdout), result.stderr
        assert call_counts(recording) == case["calls"]


def leaked_under(recording, names):
    stacks = recording.stacks(metric="leak-bytes")
    return {name: stacks.where(lambda frames: name in map(bare, frames)).total for name in names}


def bare(frame):
    return frame.partition("(")[0].rpartition("::")[2]


def run_beside_native(work, case, *flags):
    work.build("sh", "-c", case["build"], env={"SRC": str(AWKWARD)})
    shutil.copytree(work.path, work.path / "native")
    native = work.run(*case["run"], cwd=work.path / "native")
    result, recording = record(work, *case["run"], flags=("--wait-all", *flags))
    assert (result.status, result.stdout) == (native.status, native.stdout), result.stderr
    return recording


@pytest.mark.parametrize("case", [case for case in CASES if "leaks" in case], ids=lambda case: case["name"])
def test_leaks_are_the_known_ones(work, case):
    assert leaked_under(run_beside_native(work, case, "--heap"), case["leaks"]) == case["leaks"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_all_collectors_at_once_give_the_known_calls_and_leaks(work, case):
    calls, leaks = case.get("calls", {}), case.get("leaks", {})
    recording = run_beside_native(work, case, *(f"--calls={name}" for name in calls), "--heap", "--locks", "--io")
    assert leaked_under(recording, leaks) == leaks
    if calls:
        assert call_counts(recording) == calls
