"""Measures sonde beside its peers, and prints each figure with its requirement."""

import argparse
import os
import platform
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from bench import calls, heap, io, locks, record, timer, wait
from bench.figures import Figure, markdown_table, table
from bench.measure import Bench
from harness import ROOT, CommandFailed, installed_sonde, workspace

MANUAL = ROOT / "docs/performance.md"

# A new benchmark is a module, a row here, and a section in the manual.
BENCHMARKS: dict[str, Callable[[Bench], Iterable[Figure]]] = {
    "record": record.figures,
    "wait": wait.figures,
    "timer": timer.figures,
    "locks": locks.figures,
    "io": io.figures,
    "heap": heap.figures,
    "calls": calls.figures,
}


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{len(os.sched_getaffinity(0))} CPUs, {model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f}")


def update_manual(name: str, text: str) -> None:
    """Replaces what stands between the benchmark's two marks."""
    start, end = f"<!-- bench {name} -->", "<!-- end -->"
    before, _, rest = MANUAL.read_text().partition(start)
    if end not in rest:
        sys.exit(f"bench: {MANUAL} has no place for this table: add the lines {start} and {end}")
    MANUAL.write_text(f"{before}{start}\n{text}\n\n{rest[rest.index(end):]}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS, help="the benchmark to run (default: all)")
    parser.add_argument("--repeats", type=int, default=9, metavar="N", help="rounds of each measurement (default: 9)")
    parser.add_argument("--update-docs", action="store_true", help="also put the tables in docs/performance.md")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")

    all_met = True
    for name in [arguments.name] if arguments.name else BENCHMARKS:
        hardware = machine()
        print(f"{name}: {hardware}", flush=True)
        with installed_sonde() as folder, workspace(folder) as work:
            try:
                figures = list(BENCHMARKS[name](Bench(work, arguments.repeats)))
            except CommandFailed as failure:
                sys.exit(f"bench: {failure}")
        method = f"Medians of {arguments.repeats} interleaved rounds, with the quartiles in brackets."
        print(method, table(figures), sep="\n\n", end="\n\n")
        if arguments.update_docs:
            update_manual(name, f"{hardware}. {method}\n\n{markdown_table(figures)}")
        all_met &= all(figure.met is not False for figure in figures)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
