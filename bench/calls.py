"""What probes cost, beside uftrace, and how many of a real program's functions they reach."""

import os
import shutil
import time
from collections.abc import Iterator
from functools import partial

from bench.figures import MS, PERCENT, Figure, Series, Unit, against_peer
from bench.measure import TIMEOUT, TOOLS, WORKLOADS, Bench, Command
from harness import Recording

NS = Unit("ns", 1e-9, 2)
BYTES = Unit("B", 1, 2)
LEAVES = 4_000_000
CALLS = LEAVES * 3 // 2
RECORD = ("sonde", "record", "-o", "x.sonde")
UFTRACE = ("uftrace", "record", "-d", "uftrace.data", "-P", ".", "--no-libcall", "--no-sched")


def clear(bench: Bench) -> None:
    (bench.work.path / "x.sonde").unlink(missing_ok=True)
    shutil.rmtree(bench.work.path / "uftrace.data", ignore_errors=True)


def added(times: list[float], native: list[float], calls: int) -> Series:
    return Series(((a - b) / calls for a, b in zip(times, native)), NS)


def trace_figures(bench: Bench, program: str) -> Iterator[Figure]:
    """The time is that of the whole command, so it includes starting, storing and finishing."""
    sizes: dict[str, list[float]] = {"sonde": [], "uftrace": []}
    reports: dict[str, list[float]] = {"sonde": [], "uftrace": []}
    claims: list[float] = []

    def run(tool: Command) -> tuple[float, float]:
        clear(bench)
        wall = bench.wall(("sh", "-c", '"$@" > own.time', "sh", *tool, program, str(LEAVES)))
        if tool == UFTRACE:
            sizes["uftrace"].append(sum(f.stat().st_size for f in (bench.work.path / "uftrace.data").iterdir()) / CALLS)
            reports["uftrace"].append(bench.wall(("uftrace", "report", "-d", "uftrace.data")))
        elif "record" in tool:
            sizes["sonde"].append((bench.work.path / "x.sonde").stat().st_size / CALLS)
            reports["sonde"].append(bench.wall(("sonde", "report", "x.sonde", "--view", "calls")))
            claims.append(Recording(bench.work, "x.sonde").info["traced_call_ps"] / 1e12)
        return wall, float((bench.work.path / "own.time").read_text().split()[1])

    tools = {"native": (), "sonde": (*RECORD, "--calls", "*", "--"), "uftrace": UFTRACE, "watch": ("sonde", "watch")}
    runs = bench.interleave({name: partial(run, tool) for name, tool in tools.items()})
    whole, inner = ({name: added([run[i] for run in runs[name]], [run[i] for run in runs["native"]], CALLS)
                     for name in tools} for i in (0, 1))
    yield against_peer("time added per traced call, whole command", whole["sonde"], whole["uftrace"], factor=3)
    yield against_peer("  as the target measures it", inner["sonde"], inner["uftrace"], factor=3)
    yield Figure("  as sonde reports it", Series(claims[1:], NS))
    stamp = bench.work.compile(TOOLS / "stamps.c")
    yield Figure("  two rdtsc", Series((2 * float(bench.work.run(stamp).check().stdout) for _ in claims[1:]), NS))
    yield Figure("time added per call that watch times", inner["watch"])
    sonde, peer = (Series(values[1:], BYTES) for values in sizes.values())
    yield against_peer("bytes per traced call", sonde, peer, factor=10)
    sonde, peer = (Series(values[1:], MS) for values in reports.values())
    yield against_peer("report on 6 million calls", sonde, peer, factor=5)


def count_figures(bench: Bench, program: str) -> Iterator[Figure]:
    times = 10
    claims: list[float] = []

    def run(tool: Command, threads: int) -> float:
        took = float(bench.work.run(*tool, program, str(times * LEAVES), str(threads)).check().stdout.split()[1])
        if tool:
            recording = Recording(bench.work, "x.sonde")
            if recording.total("calls") != times * CALLS * threads:
                raise AssertionError(f"{recording.total('calls')} calls were counted")
            claims.append((recording.info["counted_call_ps"] or 0) / 1e12)
        return took

    tools = {"native": (), "sonde": (*RECORD, "--count", "leaf", "--count", "pair", "--")}
    for name, threads in ("time added per counted call", 1), ("  in each of 2 threads", 2):
        runs = bench.interleave({tool: partial(run, command, threads) for tool, command in tools.items()})
        cost = added(runs["sonde"], runs["native"], times * CALLS)
        yield Figure(name, cost, None, "<= 3 ns, exact", cost.median <= 3e-9)
    yield Figure("  as sonde reports it", Series(claims, NS))


def pause_figures(bench: Bench) -> Iterator[Figure]:
    """Each round has a new target, into which the agent has yet to be put."""
    program = bench.work.compile(WORKLOADS / "stalled.c", "-pthread")

    def pauses(threads: int) -> tuple[float, float]:
        target = bench.work.start(program, str(threads))

        def longest() -> float:
            assert target.popen.stdin
            time.sleep(0.02)
            os.write(target.popen.stdin.fileno(), b"\n")
            return float(target.read_line())

        longest()
        sonde = bench.work.start(*RECORD, "--calls", "work_*", "-p", str(target.pid))
        assert sonde.popen.stderr
        sonde.popen.stderr.readline()
        at_attach = longest()
        sonde.popen.terminate()
        sonde.finish().check()
        at_detach = longest()
        target.finish().check()
        if Recording(bench.work, "x.sonde").info["traced_functions"] != 100:
            raise AssertionError("not all functions were probed")
        return at_attach, at_detach

    runs = bench.interleave({str(threads): partial(pauses, threads) for threads in (1, 8)})
    for name, threads in ("longest pause at attach, 100 probes", "1"), ("  with 8 threads", "8"):
        pause = Series((run[0] for run in runs[threads]), MS)
        yield Figure(name, pause, None, "<= 20 ms", pause.median <= 20e-3)
    yield Figure("  at detach, with 8 threads", Series((run[1] for run in runs["8"]), MS))


def program_figures(bench: Bench, name: str, flags: Command, idle: Command, busy: Command) -> Iterator[Figure]:
    """`idle` is the same program with nothing to do, which leaves the time of planning and patching."""
    tool = (*RECORD, *flags, "--")
    start = bench.interleave({"native": partial(bench.wall, idle), "sonde": partial(bench.wall, (*tool, *idle))})
    planning = Series((a - b for a, b in zip(start["sonde"], start["native"])), MS)

    def run(*command: str) -> tuple[str, float]:
        began = time.monotonic()
        return bench.work.run(*command, timeout=TIMEOUT).check().stdout, time.monotonic() - began

    (expected, native), (output, probed) = run(*busy), run(*tool, *busy)
    recording = Recording(bench.work, "x.sonde")
    info = recording.info
    placed = info["traced_functions"] + info["counted_functions"]
    refused = sum(not row["reason"].startswith("counted") for row in info["refusals"])
    share = placed / (placed + refused)
    yield Figure(f"{name} `{' '.join(flags)}`: share of {placed + refused:,} functions", Series([share], PERCENT), None,
                 ">= 99 %, same output", share >= 0.99 and output == expected)
    yield Figure("  planning, patching and finishing", planning, None, "< 2000 ms", planning.median < 2)
    yield Figure("  a run without probes, once", Series([native], MS))
    yield Figure(f"  with them: {recording.total('calls') / 1e6:.0f} million calls", Series([probed], MS))


def figures(bench: Bench) -> Iterator[Figure]:
    work = bench.work
    program = work.compile(WORKLOADS / "calls.c", "-pthread")
    yield from trace_figures(bench, program)
    yield from count_figures(bench, program)
    yield from pause_figures(bench)

    work.build("g++", "-O2", "-E", WORKLOADS / "compile.cpp", "-o", "compile.ii")
    cc1plus = (work.build("g++", "-print-prog-name=cc1plus").strip(), "-quiet", "-O2", "-fpreprocessed", "-o", "-")
    yield from program_figures(bench, "cc1plus", ("--count", "*"), (*cc1plus, "/dev/null"), (*cc1plus, "compile.ii"))
    shutil.copy(WORKLOADS / "query.sql", work.path)
    yield from program_figures(bench, "sqlite3", ("--calls", "*@libsqlite3*"), ("sqlite3", ":memory:", "select 1"),
                               ("sqlite3", ":memory:", ".read query.sql"))
