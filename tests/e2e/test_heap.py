"""`--heap` on programs whose allocations are known, and beside Valgrind."""

import os
import re
import signal

import pytest

from harness import Recording, record, wait_until

HEAP = ("--heap",)
SAMPLED = ("--heap=sampled",)
PLAIN = ("-fno-builtin", "-fno-optimize-sibling-calls", "-pthread", "-w")
STATIC = ("-static", "-DSTATIC")
JEMALLOC, TCMALLOC = "libjemalloc.so.2", "libtcmalloc_minimal.so.4"


def run_cases(work, *cases, flags=HEAP, build=(), **options):
    result, recording = record(work, work.program("heap_cases.c", *PLAIN, *build), *cases, flags=flags, **options)
    result.check()
    return recording


def under(recording, function, *metrics):
    return tuple(recording.stacks(metric=metric).where(lambda frames: function in frames).total for metric in metrics)


def leaks_by_function(recording):
    return {row["function"]: row["self"] for row in recording.report("--metric", "leak-bytes")["rows"] if row["self"]}


@pytest.mark.parametrize("flags", [HEAP, (*HEAP, "--engine", "timer"), (*HEAP, "--no-cpu"),
                                   (*HEAP, "--calls", "malloc", "--calls", "failures")], ids=" ".join)
def test_failed_calls_allocate_and_free_nothing(work, flags):
    recording = run_cases(work, "failures", flags=flags)
    assert under(recording, "failures", "allocs", "alloc-bytes", "leaks", "leak-bytes") == (2, 750, 1, 700)


def test_default_metric_and_summary(work):
    result, recording = record(work, work.program("heap_cases.c", *PLAIN), "temporaries", "lose", flags=HEAP)
    assert "in 301 allocations" in result.stderr and "Not freed: 111 B in 1 block" in result.stderr
    assert recording.report()["metric"] == "alloc-bytes"
    assert under(recording, "temporaries", "allocs", "alloc-bytes", "temporary-allocs") == (300, 7200, 200)


def test_view_of_the_heap_has_the_peak_its_holders_sizes_and_lifetimes(work):
    recording = run_cases(work, "peak")
    heap = recording.report("--view", "heap")
    assert (heap["metric"], heap["total"], heap["peak_bytes"]) == ("peak-bytes", 3005000, 3005000)
    assert [(row["function"], row["bytes"], row["blocks"]) for row in heap["rows"]] == [
        ("hold_most", 3000000, 1), ("hold_some", 5000, 5)]
    assert max(row["bytes"] for row in heap["timeline"]) == 3005000
    assert [(row["up_to"], row["allocs"]) for row in heap["sizes"]] == [(1024, 5), (2 << 20, 1), (4 << 20, 1)]
    assert sum(row["bytes"] for row in heap["lifetimes"] if row["under"] > 30e6) >= 3005000
    assert "hold_most" in work.sonde("report", "x.sonde", "--view", "heap").check().stdout
    assert recording.report("--view", "heap", "--focus", "hold_some")["peak_bytes"] == 5000


def test_view_of_leaks_names_the_line(work):
    recording = run_cases(work, "lose", "lose", "failures")
    rows = recording.report("--view", "leaks")["rows"]
    assert [(row["stack"][-2:], row["bytes"], row["blocks"], row["source"]) for row in rows] == [
        (["main", "failures"], 700, 1, "heap_cases.c"), (["main", "lose"], 222, 2, "heap_cases.c")]
    assert re.search(rf"222 B +2 +heap_cases.c:{rows[1]['line']} +lose\n",
                     work.sonde("report", "x.sonde", "--view", "leaks").check().stdout)


def test_views_of_a_recording_without_the_heap_say_what_to_do(work):
    record(work, "true")
    result = work.sonde("report", "x.sonde", "--view", "leaks")
    assert result.status == 1 and "--heap" in result.stderr


def test_anonymous_mappings_are_apart(work):
    assert under(run_cases(work, "mappings"), "mappings", "mmap-bytes", "alloc-bytes") == (5 << 20, 64 << 20)


def test_what_a_child_inherits_and_what_an_exec_drops_is_not_leaked(work):
    recording = run_cases(work, "forks", "execs")
    assert leaks_by_function(recording) == {"lose_in_child": 222, "lose": 111}
    assert recording.total("peak-bytes") == 4444 + 222


@pytest.mark.parametrize("build", [(), STATIC], ids=["dynamic", "static"])
def test_buffers_of_the_runtime_are_not_leaks(work, build):
    recording = run_cases(work, "runtime", build=build)
    assert recording.total("leak-bytes") == 6, recording.stacks(metric="leak-bytes")
    assert recording.total("runtime-bytes") > 4096


@pytest.mark.parametrize("allocator", ["", JEMALLOC, TCMALLOC])
def test_threads_that_free_the_blocks_of_others(work, allocator):
    recording = run_cases(work, "threads", env={"LD_PRELOAD": allocator})
    assert under(recording, "swap_blocks", "allocs", "alloc-bytes", "leak-bytes") == (400000, 23200000, 800)


@pytest.mark.parametrize("build, preload", [
    ((), ""), (STATIC, ""), ((), JEMALLOC), ((), TCMALLOC), ((f"-l:{JEMALLOC}",), ""), ((f"-l:{TCMALLOC}",), "")])
def test_each_form_of_new_and_delete_counts_once(work, build, preload):
    result, recording = record(work, work.program("heap_new.cpp", *PLAIN, *build), flags=HEAP,
                               env={"LD_PRELOAD": preload})
    assert result.check().stdout == "caught\n"
    has_own = bool(preload) or build not in ((), STATIC)
    leaks = recording.stacks(metric="leak-bytes")
    assert leaks.through("own_entries").total == 5000 * has_own
    assert leaks.total == 3600 + 33 + 5000 * has_own, leaks
    assert leaks_by_function(recording)["lose_each_form"] == 3600
    assert under(recording, "delete_each_form", "allocs", "alloc-bytes") == (12, 12 * 64)


def test_sigkill_keeps_every_event(work):
    result, recording = record(work, work.program("heap_cases.c", *PLAIN), "temporaries", "lose", "dies", flags=HEAP)
    assert result.status == 128 + signal.SIGKILL
    assert (recording.total("allocs"), leaks_by_function(recording)) == (301, {"lose": 111})


def go_on(process):
    process.popen.stdin.write(b"\n")
    process.popen.stdin.flush()
    assert process.read_line().strip() == "waiting"


def test_file_of_a_killed_recorder_has_the_live_blocks(work):
    recorder = work.start("sonde", "record", "-o", "x.sonde", *HEAP, "--", work.program("heap_cases.c", *PLAIN),
                          "lose", "waits", "tiny", "waits")
    recorder.read_line()
    wait_until(lambda: "lose" in work.sonde("report", "x.sonde", "--view", "leaks").stdout)
    os.kill(recorder.pid, signal.SIGKILL)
    go_on(recorder)
    recording = Recording(work, "x.sonde")
    assert (recording.info["status"], leaks_by_function(recording)) == ("incomplete", {"lose": 111})


def test_attach_sees_what_follows_it(work):
    target = work.start(work.program("heap_cases.c", *PLAIN), "lose", "waits", "frees", "failures", "waits", "tiny")
    target.read_line()
    recorder = work.start("sonde", "record", "-o", "x.sonde", *HEAP, "-p", str(target.pid))
    assert b"Ctrl-C stops" in recorder.popen.stderr.readline()
    go_on(target)
    os.kill(recorder.pid, signal.SIGINT)
    assert "may yet be freed" in " ".join(recorder.finish().check().stderr.split())
    target.finish().check()
    assert leaks_by_function(Recording(work, "x.sonde")) == {"failures": 700}


def test_pause_leaves_out_allocations_but_not_frees(work):
    recorder = work.start("sonde", "record", "-o", "x.sonde", *HEAP, "--", work.program("heap_cases.c", *PLAIN),
                          "lose", "waits", "frees", "failures", "waits")
    recorder.read_line()
    wait_until(lambda: "lose" in work.sonde("report", "x.sonde").stdout)
    os.kill(recorder.pid, signal.SIGUSR1)
    wait_until(lambda: Recording(work, "x.sonde").info["pauses"])
    recorder.finish().check()
    recording = Recording(work, "x.sonde")
    assert (recording.total("alloc-bytes"), recording.total("leak-bytes")) == (111, 0)


def test_allocators_that_cannot_be_seen_are_said_to_be(work):
    work.write("main.go", "package main\nvar kept []byte\nfunc main() { kept = make([]byte, 1<<20) }\n")
    work.build("go", "build", "-o", "in_go", "main.go")
    for command in ("./in_go", work.program("heap_cases.c", *PLAIN, *STATIC, "-s")):
        result, recording = record(work, "sh", "-c", f"{command} lose; true", flags=HEAP)
        result.check()
        assert any(command[2:] in warning for warning in recording.info["warnings"]), recording.info["warnings"]


def test_samples_are_unbiased_where_allocators_call_one_another(work):
    recording = run_cases(work, "tiny", "growing", "peak", flags=SAMPLED)
    metrics = ("allocs", "alloc-bytes", "temporary-allocs", "leak-bytes")
    assert under(recording, "tiny", *metrics) == pytest.approx((2e6, 80e6, 2e6, 0), rel=0.08)
    assert under(recording, "growing", *metrics) == pytest.approx((80e3, 160e6, 60e3, 60e6), rel=0.25)
    assert under(recording, "hold_most", "alloc-bytes") == (3000000,)
    assert any("estimates" in warning for warning in recording.info["warnings"])


@pytest.mark.parametrize("allocator", ["", JEMALLOC, TCMALLOC])
def test_samples_of_new_are_unbiased(work, allocator):
    _, recording = record(work, work.program("heap_new.cpp", *PLAIN), "churn", flags=SAMPLED,
                          env={"LD_PRELOAD": allocator})
    assert under(recording, "churn", "allocs", "leaks") == pytest.approx((2e6, 0), rel=0.08)


def test_counts_and_bytes_are_those_of_valgrind(work):
    command = ("sqlite3", ":memory:", """
        CREATE TABLE t(k, s);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
        INSERT INTO t SELECT i % 97, printf('%x', i * 40503) FROM n;
        CREATE INDEX ts ON t(s);
        SELECT length(group_concat(s)) FROM t GROUP BY k;""")
    said = work.run("valgrind", "--run-libc-freeres=no", "--undef-value-errors=no", *command).check().stderr
    found = re.search(r"at exit: (\d+) bytes.*usage: (\d+) allocs \d+ frees (\d+) bytes", said.replace(",", ""), re.S)
    _, recording = record(work, *command, flags=HEAP)
    assert (recording.total("runtime-bytes"), recording.total("allocs"), recording.total("alloc-bytes")) == tuple(
        map(int, found.groups()))
