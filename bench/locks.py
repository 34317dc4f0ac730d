"""What --locks adds to a lock and its unlock, beside Valgrind's DRD, which also reports contention."""

from collections.abc import Iterator
from functools import partial

from bench.figures import Figure, Series, Unit
from bench.measure import TIMEOUT, WORKLOADS, Bench, Command

NS = Unit("ns", 1, 1)
RECORD = ("sonde", "record", "--locks", "-q", "-o", "x.sonde", "--")
DRD = ("valgrind", "-q", "--tool=drd", "--exclusive-threshold=10")
PAIRS = 3_000_000
LIMIT = 10

UNCONTENDED = {"mutex": "a mutex", "one-thread": "a mutex, in a program with one thread",
               "nested": "a mutex within another", "rwlock": "an rwlock, for reading", "spinlock": "a spinlock"}


def figures(bench: Bench) -> Iterator[Figure]:
    program = bench.work.compile(WORKLOADS / "lock_pairs.c", "-pthread")

    def pair(tool: Command, way: str, pairs: int) -> float:
        return float(bench.work.run(*tool, program, way, str(pairs), timeout=TIMEOUT).check().stdout)

    for way, title in UNCONTENDED.items():
        contenders = {"native": partial(pair, (), way, PAIRS), "sonde": partial(pair, RECORD, way, PAIRS)}
        if way == "mutex":
            contenders["drd"] = partial(pair, DRD, way, PAIRS // 100)
        runs = bench.interleave(contenders)
        added = {name: Series((a - b for a, b in zip(times, runs["native"])), NS) for name, times in runs.items()}
        yield Figure(f"{title}: lock and unlock", Series(runs["native"], NS))
        yield Figure("  added", added["sonde"], added.get("drd"), f"<= {LIMIT} ns", added["sonde"].median <= LIMIT)
