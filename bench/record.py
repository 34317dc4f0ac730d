"""`sonde record` and `sonde report` beside perf, at 1 kHz, on the distribution's cc1plus."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import sub
from statistics import fmean

from bench.figures import KB, MB, MS, PERCENT, Figure, Series, Unit, against_peer
from bench.measure import TIMEOUT, WORKLOADS, Bench, Command, Timing
from harness import Recording, Stacks, Workspace

THREAD_STARTS = ("_start", "_dl_start_user", "clone", "__clone", "ld-linux")
NOT_SAMPLED = ("[kernel]", "[unsampled]")
# The kernel takes its hooks out of the scheduler a second after the last perf event is closed.
PERF_HOOKS_LINGER = 1.2


def sonde_stacks(work: Workspace, file: str) -> Stacks:
    return Recording(work, file).stacks()


def perf_stacks(work: Workspace, file: str) -> Stacks:
    """A frame that perf cannot name is called after its object, as in sonde."""
    script = work.run("perf", "script", "-i", file, "--no-inline", "--max-stack", "10000", "-F", "period,ip,sym,dso",
                      timeout=TIMEOUT)
    rows = []
    for sample in script.check().stdout.strip().split("\n\n"):
        lines = re.findall(r"^\s*[0-9a-f]+ (.*) \((?:.*/)?(.*)\)$", sample, re.MULTILINE)
        frames = tuple(file if symbol == "[unknown]" else symbol for symbol, file in reversed(lines))
        rows.append((frames or ("[unknown]",), int(sample.split()[0])))
    return Stacks(rows)


@dataclass(frozen=True)
class Profiler:
    file: str
    record: Command
    report: Command
    stacks: Callable[[Workspace, str], Stacks]


PROFILERS = {
    "sonde": Profiler("x.sonde", ("sonde", "record", "-F", "1000", "-o", "x.sonde", "--"),
                      ("sonde", "report", "x.sonde"), sonde_stacks),
    # The flags spare perf the work that it can do without.
    "perf": Profiler("perf.data", ("perf", "record", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock", "-F", "1000",
                                   "--call-graph", "dwarf", "--user-callchains", "-o", "perf.data", "--"),
                     ("perf", "report", "-i", "perf.data", "--stdio", "--no-inline"), perf_stacks),
}


@dataclass(frozen=True)
class Run:
    timing: Timing
    file_size: int = 0
    report_time: float = 0
    whole_stacks: float = 0  # These three are parts of one.
    cpu_error: float = 0
    unsampled: float = 0


def profile(bench: Bench, profiler: Profiler, target: Command) -> Run:
    file = bench.work.path / profiler.file
    file.unlink(missing_ok=True)
    timing = bench.timing(profiler.record, target)
    stacks = profiler.stacks(bench.work, profiler.file)
    sampled = stacks.where(lambda frames: frames[0] not in NOT_SAMPLED)
    whole = sampled.where(lambda frames: "main" in frames or frames[0].startswith(THREAD_STARTS))
    return Run(timing, file.stat().st_size, bench.wall(profiler.report), whole_stacks=whole.total / sampled.total,
               cpu_error=abs(stacks.total / 1e9 / timing.target_cpu - 1), unsampled=stacks.share("[unsampled]"))


def compiler_figures(bench: Bench, target: Command) -> Iterator[Figure]:
    contenders: dict[str, Callable[[], Run]] = {"native": lambda: Run(bench.timing((), target))}
    contenders.update({name: partial(profile, bench, profiler, target) for name, profiler in PROFILERS.items()})
    runs = bench.interleave(contenders)

    def both(unit: Unit, value: Callable[[Run], float]) -> tuple[Series, Series]:
        return Series(map(value, runs["sonde"]), unit), Series(map(value, runs["perf"]), unit)

    def added(unit: Unit, value: Callable[[Timing, float], float]) -> tuple[Series, Series]:
        """Compares each run with the native run of its own round."""
        sonde, perf = (Series((value(run.timing, native.timing.target_wall)
                               for run, native in zip(runs[name], runs["native"])), unit) for name in PROFILERS)
        return sonde, perf

    yield Figure("cc1plus without a profiler", Series((run.timing.target_wall for run in runs["native"]), MS))
    yield against_peer("wall time added", *added(MS, lambda timing, native: timing.wall - native), factor=4)
    yield Figure("  as part of the run", *added(PERCENT, lambda timing, native: timing.wall / native - 1))
    yield Figure("  while the target runs", *added(MS, lambda timing, native: timing.target_wall - native))
    yield Figure("  starting and finishing", *both(MS, lambda run: run.timing.wall - run.timing.target_wall))
    yield against_peer("file size", *both(KB, lambda run: run.file_size), factor=100)
    # A run has only a few cut stacks, so their share is taken over all rounds.
    sonde, perf = (Series([fmean(series.values)], PERCENT) for series in both(PERCENT, lambda run: run.whole_stacks))
    yield Figure("stacks that reach main or the start, mean", sonde, perf, ">= 99.9 %", sonde.median >= 0.999)
    sonde, perf = both(PERCENT, lambda run: run.cpu_error)
    yield Figure("cpu total, off from getrusage", sonde, perf, "<= 2 %", sonde.median <= 0.02)
    sonde, _ = both(PERCENT, lambda run: run.unsampled)
    yield Figure("  [unsampled]", sonde, None, "< 2 %", sonde.median < 0.02)
    yield against_peer("report", *both(MS, lambda run: run.report_time), factor=10)


def interruption_figures(bench: Bench) -> Iterator[Figure]:
    program = bench.work.compile(WORKLOADS / "interrupted.c")
    tools: dict[str, Command] = {"native": (), **{name: profiler.record for name, profiler in PROFILERS.items()}}

    def taken(tool: Command, kib: int) -> float:
        return float(bench.work.run(*tool, program, "200", str(kib)).check().stdout)

    for name, kib in ("time that samples take from a loop", 1), ("  with 60 KiB of stack", 60):
        parts = bench.interleave({tool: partial(taken, command, kib) for tool, command in tools.items()}, 2)
        sonde, perf = (Series(map(sub, parts[tool], parts["native"]), PERCENT) for tool in PROFILERS)
        yield Figure(name, sonde, perf)


def start_up_figures(bench: Bench) -> Iterator[Figure]:
    def record_true(profiler: Profiler, pause: float) -> float:
        (bench.work.path / profiler.file).unlink(missing_ok=True)
        time.sleep(pause)
        return bench.wall((*profiler.record, "true"))

    def both(pause: float, rounds_per_repeat: int) -> tuple[Series, Series]:
        contenders = {name: partial(record_true, profiler, pause) for name, profiler in PROFILERS.items()}
        walls = bench.interleave(contenders, rounds_per_repeat)
        return Series(walls["sonde"], MS), Series(walls["perf"], MS)

    yield against_peer("record -- true, 5 times the rounds", *both(0, 5), factor=5)
    yield Figure("  with no other perf event in the last second", *both(PERF_HOOKS_LINGER, 1))


def memory_figures(bench: Bench, target: Command) -> Iterator[Figure]:
    """Each is measured once: memory hardly varies, and the long run is slow."""
    def peaks(times: int) -> tuple[Series, Series]:
        loop = ("sh", "-c", f'for i in $(seq {times}); do "$@" || exit; done', "sh", *target)
        sonde, perf = (Series([bench.peak_memory((*profiler.record, *loop))], MB) for profiler in PROFILERS.values())
        return sonde, perf

    short, long = peaks(1), peaks(10)
    for name, (sonde, perf) in ("recorder's peak memory", short), ("  in a run 10 times as long", long):
        yield Figure(name, sonde, perf, "<= 100 MB", sonde.median <= 100e6)
    sonde, perf = (Series([after.median - before.median], MB) for before, after in zip(short, long))
    yield Figure("  growth", sonde, perf, "only by new stacks")


def figures(bench: Bench) -> Iterator[Figure]:
    bench.work.build("g++", "-O2", "-E", WORKLOADS / "compile.cpp", "-o", "compile.ii")
    cc1plus = bench.work.build("g++", "-print-prog-name=cc1plus").strip()
    target = (cc1plus, "-quiet", "-O2", "-fpreprocessed", "compile.ii", "-o", "/dev/null")
    yield from compiler_figures(bench, target)
    yield from interruption_figures(bench)
    yield from start_up_figures(bench)
    yield from memory_figures(bench, target)
