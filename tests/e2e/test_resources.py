"""Resource samples of real processes."""

import json

import pytest

from harness import Recording, record, wait_until

MIB = 1 << 20
WRITTEN = 5_000_001  # With its line.


def samples(work, name):
    report = work.sonde("report", "x.sonde", "--view", "resources", "--format", "json", "--process", name)
    return json.loads(report.stdout)["rows"] if report.status == 0 else []


def total(rows, key):
    return sum(row[key] or 0 for row in rows)


def assert_known_amounts(rows):
    assert total(rows, "write_bytes") == WRITTEN
    assert 16384 <= total(rows, "minor_faults") < 18000
    assert 1900 <= total(rows, "voluntary_switches") < 4000
    assert total(rows, "user_time") + total(rows, "system_time") >= 180e6
    assert 60 * MIB < max(row["peak_rss"] or 0 for row in rows) < 80 * MIB


def test_a_command_that_ends_between_samples_is_counted_whole(work, sampling):
    result, recording = record(work, work.compile("use_resources.c", "-pthread"), flags=("--interval", "1000"))
    result.check()
    rows = samples(work, "use_resources")
    assert_known_amounts(rows)
    assert total(rows, "user_time") == pytest.approx(recording.info["user_time"], abs=1e6)
    assert rows[-1]["rss"] is None and rows[-1]["threads"] is None


def test_a_descendant_is_summed_over_its_threads_and_not_counted_in_its_parent(work, sampling):
    program = work.compile("use_resources.c", "-pthread")
    recorder = work.start("sonde", "record", "-o", "x.sonde", "--interval", "20ms", "sh", "-c", f"{program}; echo done")
    recorder.read_line()
    wait_until(lambda: total(samples(work, "use_resources"), "write_bytes") == WRITTEN)
    recorder.finish().check()
    rows = [row for row in samples(work, "use_resources") if row["name"] == "use_resources"]
    assert_known_amounts(rows)
    assert max(row["threads"] or 0 for row in rows) == 41 and 60 * MIB < max(row["rss"] or 0 for row in rows) < 80 * MIB
    assert all(later["time"] - later["duration"] == earlier["time"] for earlier, later in zip(rows, rows[1:]))
    shell = Recording(work, "x.sonde").info["processes"][0]["pid"]
    assert total(samples(work, str(shell)), "write_bytes") == len("done\n")


def test_what_a_process_used_before_the_attach_is_left_out(work, sampling):
    target = work.start(work.compile("use_resources.c", "-pthread"))
    target.read_line()
    work.sonde("record", "-o", "x.sonde", "-p", str(target.pid), "--duration", "0.1", "--interval", "20ms").check()
    rows = samples(work, "use_resources")
    assert rows[0]["user_time"] is None and rows[-1]["write_bytes"] == 0
    assert total(rows, "write_bytes") == 0 and total(rows, "voluntary_switches") < 100
    assert all(row["threads"] == 41 and row["rss"] > 60 * MIB for row in rows)
