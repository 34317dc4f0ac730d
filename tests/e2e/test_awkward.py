"""Programs that break profilers: each must run as it does natively, and have its time where it says it has."""

import json
import shutil

import pytest

from harness import ROOT, record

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
