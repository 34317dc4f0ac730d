"""--io, against programs whose calls are known, and against strace."""

import csv
import io
import re
import shutil
import signal
from collections import Counter

import pytest

from harness import Recording, record, wait_until

SQL = """pragma cache_size = 10;
create table t(a, b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000)
    insert into t select i, hex(i * i) from n;
create index x on t(b);
select count(*), max(b) from t;
"""


def program(work, *flags):
    return work.compile("io_calls.c", "-pthread", "-D_FORTIFY_SOURCE=2", *flags)


def files_of(recording, *options):
    """The rows by name, which is relative for the workspace's own files."""
    rows = recording.report("--view", "io", *options)["rows"]
    return {row["file"].removeprefix(f"{recording.work.path}/"): row for row in rows}


def run(work, way, *flags, build=()):
    result, recording = record(work, program(work, *build), way, flags=("--io", *flags))
    return result.check(), recording, files_of(recording)


def column(files, key):
    return {name: row[key] for name, row in files.items() if row[key]}


def the_pipe(files):
    (row,) = (row for row in files.values() if row["kind"] == "pipe")
    return row


def by_call(recording, metric, *frames):
    counts = Counter()
    for stack, value in recording.stacks(metric=metric).through(*frames).rows:
        counts[stack[-1].strip("[]")] += value
    return counts


@pytest.mark.parametrize("flags, build", [
    ((), ()), ((), ("-static",)), (("--engine", "timer"), ()), (("--calls", "write", "--calls", "forms"), ()),
    (("--heap", "--locks"), ())])
def test_every_form_of_call_is_counted_once(work, flags, build):
    _, recording, files = run(work, "forms", *flags, build=build)
    assert by_call(recording, "write-bytes", "main", "forms") == {
        "write": 1, "pwrite": 2 + 32, "writev": 4, "pwritev": 8, "pwritev2": 16, "sendfile": 5, "copy_file_range": 3,
        "splice": 2}
    assert by_call(recording, "read-bytes", "main", "forms") == {
        "read": 1, "pread": 2 + 32, "readv": 4, "preadv": 8, "preadv2": 16, "sendfile": 5, "copy_file_range": 3,
        "splice": 2}
    assert column(files, "write_bytes") == {"forms": 63, "sent": 5, "copied": 3, the_pipe(files)["file"]: 2}
    assert column(files, "read_bytes") == {"forms": 63 + 5, "sent": 5}
    assert column(files, "syncs") == {"forms": 2, "[no file]": 1}
    assert files["forms"]["operations"] == 15
    assert files["forms"]["write_sizes"] == [0, 1, 1, 1, 1, 1, 1]
    assert files["forms"]["read_sizes"] == [0, 1, 1, 2, 1, 1, 0, 0, 0, 0, 0, 0, 0, 1]
    assert sum(column(files, "operations").values()) == recording.total("io-ops")
    assert sum(column(files, "time").values()) == recording.total("io-time")
    assert not [warning for warning in recording.info["warnings"] if re.search("hook|--io|lost", warning)]


@pytest.mark.parametrize("build", [(), ("-static",)])
def test_the_calls_that_stdio_makes_are_seen(work, build):
    _, recording, files = run(work, "streams", build=build)
    assert column(files, "write_bytes") == {"outer": 5000, "inner": 5000, the_pipe(files)["file"]: len("at exit\n")}
    assert column(files, "read_bytes") == {"outer": 5000, "inner": 5000}
    calls = by_call(recording, "io-ops", "streams")
    assert calls["open"] == calls["close"] == 2


def test_bytes_follow_descriptors_that_are_reused_and_copied(work):
    assert column(run(work, "numbers")[2], "write_bytes") == {
        "even": 50, "odd": 100, "a": 15, "b": 1, "c": 1, "/memfd:memory": 7, "folder/d": 1, "gone": 3,
        "folder/" + "n" * 249: 9}


def test_children_have_descriptors_of_their_own(work):
    assert column(run(work, "children")[2], "write_bytes") == {"a": 15, "b": 3, "c": 5}


def test_threads_that_take_each_others_numbers(work):
    files = run(work, "threads")[2]
    assert column(files, "write_bytes") == {"t" * n: 4000 * n for n in (1, 2, 3, 4)}
    assert column(files, "operations") == {"t" * n: 12000 for n in (1, 2, 3, 4)}


@pytest.mark.parametrize("build", [(), ("-static",)])
def test_errors_are_recorded_and_bad_pointers_do_no_harm(work, build):
    files = run(work, "errors", build=build)[2]
    errors = {name: dict(zip(row["error_names"], row["error_counts"])) for name, row in files.items()}
    assert errors["missing"] == {"ENOENT": 1}
    assert errors["[bad descriptor]"] == {"EBADF": 2}
    assert errors["/dev/full"] == {"ENOSPC": 1}
    assert errors["[no file]"] == {"EFAULT": 2}
    assert errors["a"]["ENOTSOCK"] and files["a"]["errors"] == 3
    assert not column(files, "write_bytes")


def test_sockets_are_named_by_their_peers(work):
    result, _, files = run(work, "sockets")
    server, client, sender, first, second = (f"127.0.0.1:{port}" for port in result.stdout.split())
    sockets = {name: row for name, row in files.items() if row["kind"] == "socket"}
    assert column(sockets, "write_bytes") == {
        f"tcp:{server}": 10, f"udp:{first}": 3, f"udp:{second}": 8, "unix:door": 6}
    assert column(sockets, "read_bytes") == {f"tcp:{client}": 10, f"udp:{sender}": 3, "unix:door (local)": 6}
    assert files[f"tcp:{server} (local)"]["operations"] == 1


def test_blocked_calls_that_are_interrupted(work):
    pipe = the_pipe(run(work, "interruptions")[2])
    assert [pipe[key] for key in ("writes", "write_bytes", "reads", "read_bytes", "unfinished")] == [1, 3, 3, 3, 2]


def test_a_call_that_is_blocked_at_a_kill_is_kept(work):
    result, recording = record(work, program(work), "killed", flags=("--io",))
    assert result.status == 128 + signal.SIGKILL
    files = files_of(recording)
    assert files["a"]["write_bytes"] == 5 and the_pipe(files)["unfinished"] == 1
    assert recording.stacks(metric="io-time").through("reader", "[read]").total >= 95e6


def ask(process):
    process.popen.stdin.write(b"x")
    process.popen.stdin.flush()
    process.read_line()


def test_attaching_names_what_was_open_before(work):
    target = work.start(program(work), "serve")
    target.read_line()
    recorder = work.start("sonde", "record", "--io", "-o", "x.sonde", "-p", str(target.pid))

    def is_seen():
        ask(target)
        return "early" in work.sonde("report", "x.sonde", "--view", "io", "--format", "csv").stdout

    wait_until(is_seen)
    recorder.popen.send_signal(signal.SIGINT)
    recorder.finish().check()
    ask(target)
    target.finish().check()
    files = files_of(Recording(work, "x.sonde"))
    assert files["early"]["write_bytes"] == 10 * files["early"]["writes"] > 0
    assert sum(column(files, "unfinished").values()) == 1


def test_a_pause_leaves_calls_out_but_keeps_names(work):
    recorder = work.start("sonde", "record", "--io", "--paused", "-o", "x.sonde", "--", program(work), "serve")
    recorder.read_line()
    ask(recorder)
    recorder.popen.send_signal(signal.SIGUSR1)
    wait_until(lambda: any(pause["end"] for pause in Recording(work, "x.sonde").info["pauses"]))
    ask(recorder)
    recorder.finish().check()
    assert files_of(Recording(work, "x.sonde"))["early"]["write_bytes"] == 10


def test_a_program_that_cannot_be_hooked_gets_a_statement(work):
    result, recording = record(work, "sh", "-c", f"{program(work, '-static', '-s')} forms; echo", flags=("--io",))
    assert result.status == 0
    assert any("io_calls is a static program without symbols" in warning for warning in recording.info["warnings"])


def test_the_view_in_every_format_and_with_filters(work):
    result, recording, files = run(work, "numbers")
    assert re.search(r"I/O calls took .* 187 B written", result.stderr) and "--view io" in result.stderr
    assert recording.report()["metric"] == "io-time"
    text = work.sonde("report", "x.sonde", "--view", "io", "--metric", "write-bytes").check().stdout
    assert re.search(r"Written +File\n.* 100 B .*/odd\n", text) and re.search(r"\n1 B +54 +#+ .*/even\n", text)
    table = work.sonde("report", "x.sonde", "--view", "io", "--format", "csv").check().stdout
    assert [row["file"] for row in csv.DictReader(io.StringIO(table))] == [row["file"] for row in files.values()]

    assert not column(files_of(recording, "--focus", "create"), "writes")
    assert files_of(recording, "x.sonde")["odd"]["write_bytes"] == 200
    middle = f"{recording.info['duration'] - 1_000_000}ns"
    halves = [files_of(recording, "--time", span) for span in (f":{middle}", f"{middle}:")]
    for key in ("operations", "time", "write_bytes"):
        assert sum(sum(column(half, key).values()) for half in halves) == sum(column(files, key).values())


def test_the_view_says_how_to_record(work):
    record(work, "true")
    result = work.sonde("report", "x.sonde", "--view", "io")
    assert result.status == 1 and "sonde record --io" in result.stderr


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_counts_and_bytes_equal_straces_on_sqlite(work):
    names = {"pread64": "pread", "pwrite64": "pwrite", "openat": "open"}
    traced = "read,write,pread64,pwrite64,fsync,fdatasync,openat,close,ftruncate,fcntl,connect"
    work.run("strace", "-o", "log", "-y", "-s0", "-k", "-e", traced, "sqlite3", "db", stdin=SQL).check()
    calls, moved = Counter(), Counter()
    pattern = r"^(\w+)\((?:\d+<(.*?)>)?.* = (-?\d+).*\n > (\S+)"
    for call, file, result, caller in re.findall(pattern, (work.path / "log").read_text(), re.M):
        if "/ld-" not in caller:
            calls[names.get(call, call)] += 1
            if re.search("read|write", call) and int(result):
                moved["read" if "read" in call else "write", re.sub(r"^pipe.*", "pipe", file)] += int(result)

    (work.path / "db").unlink()
    result, recording = record(work, "sqlite3", "db", flags=("--io",), stdin=SQL)
    result.check()
    assert calls["pwrite"] > 50 and by_call(recording, "io-ops") == calls
    seen = Counter()
    for row in recording.report("--view", "io")["rows"]:
        for way in ("read", "write"):
            seen[way, "pipe" if row["kind"] == "pipe" else row["file"]] += row[f"{way}_bytes"]
    assert +seen == moved
