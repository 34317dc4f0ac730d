"""`sonde record --heap` beside heaptrack, and `--heap=sampled` on the distribution's cc1plus."""

from collections.abc import Iterable, Iterator
from functools import partial

from bench.figures import MB, MS, PERCENT, Figure, Series, Unit, against_peer
from bench.measure import TIMEOUT, WORKLOADS, Bench, Command, Timing
from harness import Recording

NS = Unit("ns", 1e-9, 1)
BYTES = Unit("bytes", 1, 2)
PAIRS = 4_000_000
MANY_PAIRS = 20_000_000


def recorder(flag: str, file: str = "x.sonde") -> Command:
    return ("sonde", "record", "--no-cpu", flag, "-o", file, "--")


def per_pair(times: Iterable[float], native: Iterable[float]) -> Series:
    return Series(((time - base) / PAIRS for time, base in zip(times, native)), NS)


def cost_figures(bench: Bench, program: str) -> Iterator[Figure]:
    """heaptrack does not follow children, so its target cannot be timed from within."""
    target = (program, str(PAIRS))
    tools = {"native": (), "sonde": recorder("--heap"), "heaptrack": ("heaptrack", "-o", "peer")}
    walls = bench.interleave({name: partial(bench.wall, (*tool, *target)) for name, tool in tools.items()})
    sonde, peer = (per_pair(walls[name], walls["native"]) for name in ("sonde", "heaptrack"))
    yield Figure("malloc and free without a profiler", Series((wall / PAIRS for wall in walls["native"]), NS))
    yield against_peer("  wall time added, finishing included", sonde, peer, factor=3)
    sonde, peer = (Series([next(bench.work.path.glob(name)).stat().st_size / PAIRS], BYTES)
                   for name in ("x.sonde", "peer.*"))
    yield Figure("  in the file", sonde, peer)


def thread_figures(bench: Bench, program: str) -> Iterator[Figure]:
    runs = bench.interleave({f"{name} {threads}": partial(bench.timing, tool, (program, str(PAIRS), threads))
                             for name, tool in {"native": (), "sonde": recorder("--heap")}.items() for threads in "18"})

    def added(threads: str) -> Series:
        return per_pair(*([run.target_cpu for run in runs[f"{name} {threads}"]] for name in ("sonde", "native")))

    one, eight = added("1"), added("8")
    limit = 1.3 * one.median
    yield Figure("  CPU time added to 1 thread", one)
    yield Figure("  CPU time added to 8 threads", eight, None, f"<= 1.3 times = {NS.show(limit)}",
                 eight.median <= limit)
    yield Figure("  the recorder's CPU time", Series((run.tool_cpu / PAIRS for run in runs["sonde 1"]), NS))


def memory_figures(bench: Bench, program: str) -> Iterator[Figure]:
    report = ("sonde", "report", "x.sonde", "--view", "heap")

    def analyzer_memory(pairs: int) -> Series:
        bench.work.run(*recorder("--heap"), program, str(pairs), timeout=TIMEOUT).check()
        return Series([bench.peak_memory(report)], MB)

    few, many = analyzer_memory(MANY_PAIRS // 10), analyzer_memory(MANY_PAIRS)
    yield Figure("--view heap: memory, 2 million allocations", few)
    yield Figure("  20 million", many, None, "no growth with events", many.median <= 1.25 * few.median)
    yield Figure("  its time", Series([bench.wall(report)], MS))


def compiler_figures(bench: Bench) -> Iterator[Figure]:
    bench.work.build("g++", "-O2", "-E", WORKLOADS / "compile.cpp", "-o", "compile.ii")
    cc1plus = bench.work.build("g++", "-print-prog-name=cc1plus").strip()
    target = (cc1plus, "-quiet", "-O2", "-fpreprocessed", "compile.ii", "-o", "/dev/null")
    tools = {"native": (), "exact": recorder("--heap"), "sampled": recorder("--heap=sampled", "sampled.sonde")}
    runs: dict[str, list[Timing]] = bench.interleave(
        {name: partial(bench.timing, tool, target) for name, tool in tools.items()})
    exact, sampled = (Series((run.wall / native.wall - 1 for run, native in zip(runs[name], runs["native"])), PERCENT)
                      for name in ("exact", "sampled"))
    yield Figure("cc1plus without a profiler", Series((run.wall for run in runs["native"]), MS))
    yield Figure("  added by --heap", exact)
    yield Figure("  added by --heap=sampled", sampled, None, "< 3 %", sampled.median < 0.03)
    whole, estimate = (Recording(bench.work, file) for file in ("x.sonde", "sampled.sonde"))
    for metric in ("alloc-bytes", "allocs"):
        error = Series([abs(estimate.total(metric) / whole.total(metric) - 1)], PERCENT)
        yield Figure(f"  sampled {metric}, off from exact", error, None, "<= 5 %", error.median <= 0.05)


def figures(bench: Bench) -> Iterator[Figure]:
    program = bench.work.compile(WORKLOADS / "allocs.c", "-pthread")
    yield from cost_figures(bench, program)
    yield from thread_figures(bench, program)
    yield from memory_figures(bench, program)
    yield from compiler_figures(bench)
