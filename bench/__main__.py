"""Measures sonde beside its peers, and prints each figure with its requirement."""

import argparse
import os
import platform
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from bench import record, timer, wait
from bench.figures import Figure, table
from bench.measure import Bench
from harness import CommandFailed, installed_sonde, workspace

# A new benchmark is a module and a row here.
BENCHMARKS: dict[str, Callable[[Bench], Iterable[Figure]]] = {
    "record": record.figures,
    "wait": wait.figures,
    "timer": timer.figures,
}


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{len(os.sched_getaffinity(0))} CPUs, {model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS, help="the benchmark to run (default: all)")
    parser.add_argument("--repeats", type=int, default=9, metavar="N", help="rounds of each measurement (default: 9)")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")

    all_met = True
    for name in [arguments.name] if arguments.name else BENCHMARKS:
        print(f"{name}: {machine()}", flush=True)
        with installed_sonde() as folder, workspace(folder) as work:
            try:
                figures = list(BENCHMARKS[name](Bench(work, arguments.repeats)))
            except CommandFailed as failure:
                sys.exit(f"bench: {failure}")
        print(f"Medians of {arguments.repeats} interleaved rounds, with the quartiles in brackets.\n")
        print(table(figures), end="\n\n")
        all_met &= all(figure.met is not False for figure in figures)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
