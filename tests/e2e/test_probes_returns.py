"""However a traced call is left, the program goes on as it would, and the call is seen to end."""

import shutil

import pytest

from harness import ROOT
from harness.probing import build, call_counts, call_paths, probe

pytestmark = pytest.mark.usefixtures("sampling")

SOURCES = ROOT / "tests/programs/probed"
BUILDS = {
    "gcc": ("g++",),
    "clang": ("clang++",),
    "own-unwinder": ("g++", "-static-libgcc", "-static-libstdc++"),
    "static": ("g++", "-static"),
    "fortified": ("g++", "-D_FORTIFY_SOURCE=2", "-fcf-protection", "-fno-plt"),
}
WAYS = ["throws", "rethrows", "cancels", "exits_threads", "jumps", "jumps_in_child", "walks_stack"]
# These abort by themselves, since the C library unwinds with another copy of the unwinder.
BROKEN = [("cancels", "own-unwinder"), ("exits_threads", "own-unwinder")]


@pytest.mark.parametrize("way, kind", [(way, kind) for kind in BUILDS for way in WAYS if (way, kind) not in BROKEN])
def test_calls_that_do_not_return(work, way, kind):
    program = build(work, "unwinds.cpp", *BUILDS[kind][1:], compiler=BUILDS[kind][0])
    recording = probe(work, "--calls outer --calls inner --calls step --calls after --calls split", program, way)
    paths = {path: calls for path, calls in call_paths(recording).items() if "split" not in path}
    assert paths == {"outer": 100, "outer;inner": 100, "outer;inner;step": 100, "after": 100}


@pytest.mark.parametrize("kind, pattern", [("gcc", "*@*"), ("static", "*")])
@pytest.mark.parametrize("way", ["rethrows", "cancels", "jumps", "walks_stack"])
def test_unwinder_and_c_library_are_traced_too(work, way, kind, pattern):
    program = build(work, "unwinds.cpp", *BUILDS[kind][1:], compiler=BUILDS[kind][0])
    counts = call_counts(probe(work, f"--calls {pattern}", program, way))
    assert (counts["inner"], counts["step"], counts["after"]) == (100, 100, 100)


def test_coroutines(work):
    recording = probe(work, "--calls yield --calls step --calls swapcontext", build(work, "calls.c"), "runs_coroutine")
    assert call_counts(recording) == {"yield": 200, "step": 100, "swapcontext": 200}


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
def test_rust_panics(work):
    work.build("rustc", "-Copt-level=1", "-o", "prog", SOURCES / "panics.rs")
    assert call_paths(probe(work, "--calls outer --calls inner", "./prog")) == {"outer": 100, "outer;inner": 100}


def test_go_is_counted_and_not_timed(work):
    work.build("go", "build", "-o", "prog", SOURCES / "grows.go")
    recording = probe(work, "--calls *", "./prog")
    assert call_paths(recording)["main.descend"] == 200200
    assert "counted, but not timed" in work.sonde("info", recording.file).stdout
