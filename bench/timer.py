"""The timer engine, under a seccomp filter that denies perf_event_open."""

from collections.abc import Iterator
from functools import partial

from bench.figures import MS, PERCENT, US, Figure, Series
from bench.measure import WORKLOADS, Bench, Command, Timing
from harness import Recording

SPAWNS = 300


def compiler_figures(bench: Bench, tool: Command) -> Iterator[Figure]:
    bench.work.build("g++", "-O2", "-E", WORKLOADS / "compile.cpp", "-o", "compile.ii")
    cc1plus = bench.work.build("g++", "-print-prog-name=cc1plus").strip()
    target = (cc1plus, "-quiet", "-O2", "-fpreprocessed", "compile.ii", "-o", "/dev/null")
    cpu_errors: list[float] = []
    unsampled: list[float] = []
    cut: list[float] = []

    def profile() -> Timing:
        timing = bench.timing(tool, target)
        stacks = Recording(bench.work, "x.sonde").stacks()
        cpu_errors.append(abs(stacks.total / 1e9 / timing.target_cpu - 1))
        unsampled.append(stacks.share("[unsampled]"))
        cut.append(stacks.share("[truncated]"))
        return timing

    runs = bench.interleave({"native": lambda: bench.timing((), target), "sonde": profile})
    pairs = list(zip(runs["sonde"], runs["native"]))
    yield Figure("cc1plus without a profiler", Series((run.target_wall for run in runs["native"]), MS))
    added = Series((run.target_wall / native.target_wall - 1 for run, native in pairs), PERCENT)
    yield Figure("  added while it runs", added, None, "< 2 %", added.median < 0.02)
    yield Figure("  starting and finishing", Series((run.wall - run.target_wall for run in runs["sonde"]), MS))
    error = Series(cpu_errors, PERCENT)
    yield Figure("  cpu total, off from getrusage", error, None, "<= 3 %", error.median <= 0.03)
    yield Figure("  [unsampled]", Series(unsampled, PERCENT))
    yield Figure("  [truncated]", Series(cut, PERCENT))


def spawn_figures(bench: Bench, tool: Command) -> Iterator[Figure]:
    target = ("sh", "-c", f"for i in $(seq {SPAWNS}); do /bin/true; done")
    runs = bench.interleave({"native": partial(bench.timing, (), target), "sonde": partial(bench.timing, tool, target)})
    yield Figure("/bin/true without a profiler", Series((run.target_wall / SPAWNS for run in runs["native"]), US))
    yield Figure("  added", Series(((run.target_wall - native.target_wall) / SPAWNS
                                    for run, native in zip(runs["sonde"], runs["native"])), US))


def wait_figures(bench: Bench, tool: Command) -> Iterator[Figure]:
    waits = bench.work.compile("waits.c", "-pthread")
    sleepers = bench.work.compile(WORKLOADS / "sleepers.c", "-pthread")
    part_errors: list[float] = []
    life_errors: list[float] = []
    for _ in range(bench.repeats):
        printed = bench.work.run(*tool, waits, "three").check().stdout
        recording = Recording(bench.work, "x.sonde")
        stacks = recording.stacks("--process", str(recording.info["processes"][0]["pid"]), metric="wall")
        part_errors.append(max(abs(stacks.through("main", name).total / int(took) - 1)
                               for name, took in map(str.split, printed.splitlines())))
        life_errors.append(max(abs((row["cpu"] + row["wait"]) / row["lifetime"] - 1)
                               for row in recording.report("--view", "threads")["rows"]))
    parts, lives = Series(part_errors, PERCENT), Series(life_errors, PERCENT)
    yield Figure("sleep, pipe, computing: worst error of a part", parts, None, "<= 5 %", parts.median <= 0.05)
    yield Figure("  cpu + wait off from a lifetime", lives, None, "<= 2 %", lives.median <= 0.02)

    runs = [bench.timing(tool, (sleepers, "1000", "5", "100000")) for _ in range(bench.repeats)]
    share = Series((run.tool_cpu / run.wall for run in runs), PERCENT)
    yield Figure("recorder's part of a core, 5 s, 1,000 threads asleep", share, None, "< 5 %", share.median < 0.05)


def figures(bench: Bench) -> Iterator[Figure]:
    tool = (bench.work.compile("deny.c"), "perf_event_open", "sonde", "record", "-o", "x.sonde", "--")
    yield from compiler_figures(bench, tool)
    yield from spawn_figures(bench, tool)
    yield from wait_figures(bench, tool)
