"""Runs each cmocka program, from the normal build and from the one with ASan and UBSan."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import BUILD

PROGRAMS = sorted(source.stem for source in Path(__file__).parent.glob("*_test.c"))
BUILDS = {"normal": BUILD, "sanitized": BUILD / "sanitize"}

# What a case prints before it calls skip() is its reason.
SKIP = re.compile(r"\[ RUN      \] (\S+)\n((?:(?!\[ RUN      \]).)*?)\[  SKIPPED \] \1\n", re.DOTALL)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("program", PROGRAMS)
def test_cmocka(program, build, tmp_path, request):
    environment = {**os.environ, "CMOCKA_MESSAGE_OUTPUT": "STDOUT", "UBSAN_OPTIONS": "print_stacktrace=1"}
    environment.pop("DEBUGINFOD_URLS", None)
    done = subprocess.run([BUILDS[build] / "tests/unit" / program], cwd=tmp_path, env=environment, timeout=600,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace")

    skips = [f"{program}[{build}] {case}: {reason.strip()}" for case, reason in SKIP.findall(done.stdout)]
    started, passed = done.stdout.count("[ RUN      ]"), done.stdout.count("[       OK ]")
    # A leak is reported after the last case has passed, and shows only in the status.
    failed = max(started - passed - len(skips), int(done.returncode != 0 or started == 0))
    cases = {"passed": passed, "failed": failed, "skipped": len(skips)}
    request.node.user_properties += [("cases", cases), ("skips", skips)]
    if failed:
        pytest.fail(f"{program} ended with status {done.returncode}\n{done.stdout}", pytrace=False)
