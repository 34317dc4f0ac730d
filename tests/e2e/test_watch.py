"""`sonde watch` gives readings with known answers. The Watcher checks in every test that none goes backwards."""

import csv
import json
import os
import pty
import re
import select
import signal
import time

import pytest

from live_probes import Watcher, changed_code, launch, order, send, short

MS = 1e6


def timed(target, *lines):
    """In nanoseconds, an upper bound for whatever the orders call."""
    start = time.monotonic_ns()
    order(target, *lines)
    return (time.monotonic_ns() - start) * 1.01


def watch_command(work, *flags, orders):
    result = work.sonde("watch", "--report-to", "readings", *flags, "--", work.program("on_call.cpp", "-pthread"),
                        stdin="".join(f"{line}\n" for line in orders))
    return result, (work.path / "readings").read_text()


def test_json_has_the_promised_keys(work):
    result, text = watch_command(work, "--calls", "nap", "--count", "stride", "--format", "json", "--interval", "0.05",
                                 orders=["nap 150", "stride 12"])
    assert (result.status, result.stderr, result.stdout.split()[1:]) == (0, "", ["done", "done"])
    readings = [json.loads(line) for line in text.splitlines()]
    assert len(readings) > 1 and all({"time", "rows"} <= set(reading) for reading in readings)
    nap, stride = readings[-1]["rows"]
    assert (short(nap["function"]), nap["object"], nap["calls"], nap["cpu"]) == ("nap", "on_call", 1, None)
    assert 149 * MS <= nap["wall"] <= readings[-1]["time"]
    assert (short(stride["function"]), stride["calls"], stride["wall"]) == ("stride", 12, None)


def test_csv_has_one_header(work):
    _, text = watch_command(work, "--calls", "nap", "--format", "csv", "--interval", "0.02", orders=["nap 100"])
    rows = list(csv.DictReader(text.splitlines()))
    times = [int(row["time"]) for row in rows]
    assert len(rows) > 1 and times == sorted(times) and rows[-1]["calls"] == "1"


def test_exit_status_is_the_commands(work):
    assert work.sonde("watch", "--calls", "write", "--", "sh", "-c", "exit 7").status == 7
    assert work.sonde("watch", "--", "./missing").status == 127


def test_call_that_the_process_ends_in_keeps_its_cpu_time(work):
    _, text = watch_command(work, "--calls", "finish", "--cpu-time", "--format", "json", "--interval", "100",
                            orders=["finish 300"])
    (row,) = json.loads(text)["rows"]
    assert (row["calls"], row["running"]) == (1, 0)
    assert 150 * MS <= row["cpu"] <= row["wall"]


def test_recursion_counts_once(work):
    target = launch(work)
    watcher = Watcher(work, target.pid, "--calls", "recurse")
    took = timed(target, "recurse 100")
    row = watcher.until(lambda rows: rows["recurse"]["latency"])["recurse"]
    assert (row["calls"], row["running"]) == (10, 0)
    assert all(99 * MS <= row[key] <= took for key in ("wall", "longest", "latency"))


def test_running_timer_is_included(work):
    target = launch(work)
    watcher = Watcher(work, target.pid, "--calls", "held")
    order(target, "hold")
    first = watcher.until(lambda rows: rows["held"]["running"])["held"]
    later = watcher.until(lambda rows: rows["held"]["wall"] > first["wall"] + 100 * MS)["held"]
    assert (later["calls"], later["running"], later["latency"]) == (1, 1, None)
    assert later["longest"] == later["wall"] <= watcher.time
    order(target, "release")
    assert watcher.until(lambda rows: not rows["held"]["running"])["held"]["latency"] >= 100 * MS


def test_cpu_timers_tell_computing_from_waiting(work):
    target = launch(work)
    watcher = Watcher(work, target.pid, "--calls", "spin", "--calls", "nap", "--calls", "stride", "--cpu-time")
    order(target, "spin 100", "nap 100", "stride 1000")
    watcher.stop()
    spin, nap, stride = (watcher.rows[name] for name in ("spin", "nap", "stride"))
    assert spin["cpu"] == pytest.approx(100 * MS, rel=0.1)
    assert nap["cpu"] < 10 * MS and nap["wall"] >= 99 * MS
    assert 0 < stride["cpu"] <= stride["wall"]


@pytest.mark.parametrize("function, line, calls",
                         [("fail", "fail 3", 3), ("jump", "jump 3", 3), ("quit", "quit 30", 1)])
def test_timer_stops_when_a_call_does_not_return(work, function, line, calls):
    target = launch(work)
    watcher = Watcher(work, target.pid, "--calls", function)
    took = timed(target, line)
    order(target, "nap 100")
    assert watcher.stop() == {function: calls}
    assert watcher.rows[function]["running"] == 0 and 0 < watcher.rows[function]["wall"] <= took


def test_readings_never_go_backwards_while_threads_and_children_come_and_go(work):
    target = launch(work, "hammer.cpp", "chfst")
    watcher = Watcher(work, target.pid, "--calls", "hot*", "--interval", "0.002", "--cpu-time")
    for _ in range(100):
        watcher.read()
    assert target.finish().check().stdout == "0 faults\n"
    rows = watcher.finish()
    # A thread may have stood between the two when the probes came.
    assert rows["hot_slow"]["calls"] == pytest.approx(rows["hot_leaf"]["calls"], abs=10) and rows["hot_leaf"]["calls"]
    assert not any(row["running"] for row in rows.values())


def test_probes_are_added_and_removed_while_it_runs(work):
    target = launch(work)
    watcher = Watcher(work, target.pid, "--calls", "stride")
    order(target, "stride 1", "other 1")
    send(watcher.process, "+other\n+held")
    watcher.until(lambda rows: "held" in rows)
    order(target, "stride 10", "other 10", "hold")
    send(watcher.process, "-stride\n-held\n-nothing\n+nap")
    watcher.until(lambda rows: "nap" in rows)
    order(target, "stride 100", "other 100", "throw")
    send(watcher.process, "+stride\n+jump")
    assert watcher.until(lambda rows: "jump" in rows)["held"]["running"] == 0
    order(target, "stride 1000")
    assert watcher.stop() == {"stride": 1011, "other": 110, "held": 1}
    assert watcher.said == "sonde: 'nothing' is not among the patterns\n"
    assert changed_code(target.pid) == set()


@pytest.mark.parametrize("threads", ["ccst", "fd"])
def test_probes_change_again_and_again_under_busy_threads(work, threads):
    target = launch(work, "hammer.cpp", threads)
    watcher = Watcher(work, target.pid, "--calls", "hot_sum", "--calls", "plugged")
    rounds = int(os.environ.get("SONDE_ROUNDS", 6))
    send(watcher.process, "+hot_slow\n+hot_throw\n-hot_slow\n+hot_leaf\n-hot_throw\n-hot_leaf\n" * rounds + "+main")
    calls = watcher.until(lambda rows: "main" in rows)["hot_sum"]["calls"]
    watcher.until(lambda rows: rows["hot_sum"]["calls"] > calls)
    watcher.stop()
    assert not re.search("could not|cannot|not probed", watcher.said), watcher.said
    assert "hammer" not in changed_code(target.pid, skipped="plugin.so")
    assert target.finish().check().stdout == "0 faults\n"


def test_reader_that_has_seen_enough_ends_it(work):
    target = launch(work)
    pipeline = f"sonde watch --calls nap --interval 0.01 -p {target.pid} | head -1"
    result = work.run("bash", "-o", "pipefail", "-c", pipeline)
    assert (result.status, result.stderr) == (0, "") and result.stdout.startswith("sonde watch")
    assert changed_code(target.pid) == set()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_signals_take_the_probes_out(work, number):
    target = launch(work)
    watcher = Watcher(work, target.pid, "--calls", "nap")
    os.kill(watcher.process.pid, number)
    watcher.finish()
    assert changed_code(target.pid) == set()


def test_terminal_is_redrawn_without_wiping_messages(work):
    target = launch(work)
    outer, inner = pty.openpty()
    sonde = work.start("sonde", "watch", "--calls", "nap", "--calls", "nothing", "--interval", "0.02", "-p",
                       str(target.pid), stdout=inner, stderr=inner, env={"TERM": "xterm"})
    shown = b""
    while shown.count(b"Latency") < 3:
        assert select.select([outer], [], [], 60)[0]
        shown += os.read(outer, 4096)
    sonde.kill_group()
    os.close(outer)
    os.close(inner)
    after = shown.partition(b"matches no function yet")[2]
    assert after.count(b"\033[H") >= 3 and not re.search(rb"\033\[2?J", after)
