"""How right the `wait` metric is, and what it costs where threads switch often or sleep in crowds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bench.figures import PERCENT, US, Figure, Series
from bench.measure import TOOLS, WORKLOADS, Bench
from harness import Recording, record

RECORD = ("sonde", "record", "-o", "x.sonde", "--")
ROUND_TRIPS = 40_000


def worst_life_error(recording: Recording) -> float:
    rows = recording.report("--view", "threads")["rows"]
    return max(abs(float(row["cpu"] + row["wait"]) / float(row["lifetime"]) - 1) for row in rows)


def accuracy_figures(bench: Bench) -> Iterator[Figure]:
    program = bench.work.compile("waits.c", "-pthread")

    def life_error(way: str) -> float:
        return worst_life_error(record(bench.work, program, way)[1])

    def part_error() -> float:
        result, recording = record(bench.work, program, "three")
        stacks = recording.stacks("--process", str(recording.info["processes"][0]["pid"]), metric="wall")
        return max(abs(stacks.through("main", name).total / int(took) - 1)
                   for name, took in map(str.split, result.check().stdout.splitlines()))

    ways = {"three": "sleep, pipe and computing", "ping-pong": "pipe ping-pong", "one-cpu": "two threads on one CPU"}
    errors = bench.interleave({"parts": part_error, **{way: partial(life_error, way) for way in ways}})
    parts = Series(errors["parts"], PERCENT)
    yield Figure("sleep, pipe, computing: worst error of a part", parts, None, "<= 5 %", parts.median <= 0.05)
    for way, title in ways.items():
        worst = Series(errors[way], PERCENT)
        yield Figure(f"cpu + wait off from a lifetime: {title}", worst, None, "<= 2 %", worst.median <= 0.02)


def switch_figures(bench: Bench) -> Iterator[Figure]:
    """The peer is the kernel's switch records alone. Sharing a CPU, the pair switches once for each wait."""
    target = (bench.work.compile(WORKLOADS / "ping_pong.c"), str(ROUND_TRIPS), "1")
    tools = {"native": (), "sonde": RECORD, "bare": (bench.work.compile(TOOLS / "switch_records.c"),)}
    runs = bench.interleave({name: partial(bench.timing, tool, target) for name, tool in tools.items()}, 3)
    native, sonde, bare = ([run.target_wall / (2 * ROUND_TRIPS) for run in runs[name]] for name in tools)
    added, floor = (Series((a - b for a, b in zip(times, native)), US) for times in (sonde, bare))
    yield Figure("a switch without a profiler, 3 times the rounds", Series(native, US))
    limit = max(0.25e-6, 1.2 * floor.median)
    yield Figure("  added", added, floor, "<= 0.25 us, or 1.2 times peer", added.median <= limit)


def crowd_figures(bench: Bench) -> Iterator[Figure]:
    program = bench.work.compile(WORKLOADS / "sleepers.c", "-pthread")
    naps = {"asleep": "100000", "waking 10 times a second": "100"}
    runs = bench.interleave({name: partial(bench.timing, RECORD, (program, "1000", "3", ms))
                             for name, ms in naps.items()})
    for name in naps:
        share = Series((run.tool_cpu / run.wall for run in runs[name]), PERCENT)
        figure = Figure(f"recorder's part of a core, 3 s, 1,000 threads {name}", share)
        yield replace(figure, requirement="< 5 %", met=share.median < 0.05) if name == "asleep" else figure


def figures(bench: Bench) -> Iterator[Figure]:
    yield from accuracy_figures(bench)
    yield from switch_figures(bench)
    yield from crowd_figures(bench)
