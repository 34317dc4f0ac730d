"""What --io adds to each call, beside strace."""

import os
from collections.abc import Iterator
from functools import partial

from bench.figures import MS, Figure, Series, Unit, against_peer
from bench.measure import WORKLOADS, Bench, Command, Timing

NS = Unit("ns", 1e-9, 0)
BYTES = Unit("B", 1, 2)
RECORD = ("sonde", "record", "--io", "-o", "x.sonde", "--")
# On one CPU with its target, strace is several times faster than when each must wake the other.
STRACE = ("taskset", "-c", str(min(os.sched_getaffinity(0))), "strace", "-f", "-o", "x.strace")
BLOCKS = 100_000
FILES = 10_000


def copy(blocks: int) -> Command:
    return ("dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={blocks}", "status=none")


def added(runs: dict[str, list[Timing]], name: str, calls: int) -> Series:
    """Over a run with no calls to speak of, which has the cost of starting."""
    own = [a.target_wall - b.target_wall for a, b in zip(runs[name], runs[f"{name}, idle"])]
    native = [a.target_wall - b.target_wall for a, b in zip(runs["native"], runs["native, idle"])]
    return Series(((a - b) / calls for a, b in zip(own, native)), NS)


def measure(bench: Bench, busy: Command, idle: Command) -> dict[str, list[Timing]]:
    tools = {"native": (), "sonde": RECORD, "strace": STRACE}
    return bench.interleave({name + suffix: partial(bench.timing, tool, target) for name, tool in tools.items()
                             for suffix, target in (("", busy), (", idle", idle))})


def figures(bench: Bench) -> Iterator[Figure]:
    calls = 2 * BLOCKS
    runs = measure(bench, copy(BLOCKS), copy(1))
    yield Figure("dd bs=1: a call without a tracer", Series((run.target_wall / calls for run in runs["native"]), NS))
    yield against_peer("  added to each call", added(runs, "sonde", calls), added(runs, "strace", calls), 40)
    whole, peers_whole = (Series((run.wall for run in runs[name]), MS) for name in ("sonde", "strace"))
    yield Figure("  the whole run, with starting and the summary", whole, peers_whole)
    for tool in (RECORD, STRACE):
        bench.wall((*tool, *copy(BLOCKS)))
    size, peers_size = (Series([(bench.work.path / file).stat().st_size / calls], BYTES)
                        for file in ("x.sonde", "x.strace"))
    yield Figure("  stored for each call", size, peers_size)

    program = bench.work.compile(WORKLOADS / "reopen.c")
    runs = measure(bench, (program, str(FILES)), (program, "1"))
    yield Figure("added to an open, a read and a close together", added(runs, "sonde", FILES),
                 added(runs, "strace", FILES))
