"""What the tests of probes in running programs share."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import Recording
from harness.workspace import PROGRAMS


def launch(work, source="on_call.cpp", *arguments, flags=(), launcher=()):
    """Starts one of the programs that print their ID when they are ready."""
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()) > 0:
        pytest.skip("Yama lets this user trace only its own children")
    (work.path / work.program("plugged.c", "-shared", "-fPIC")).rename(work.path / "plugin.so")
    if source.endswith(".go"):
        work.build("go", "build", "-o", "program", PROGRAMS / source, env={"CGO_ENABLED": "0"})
    program = "./program" if source.endswith(".go") else work.program(source, "-pthread", *flags)
    process = work.start(*launcher, program, *arguments)
    process.read_line()
    return process


def send(process, line):
    os.write(process.popen.stdin.fileno(), f"{line}\n".encode())


def order(target, *lines):
    for line in lines:
        send(target, line)
        assert target.read_line() == "done"


def changed_code(pid, skipped=""):
    """The files whose code is not in the process as it is on disk."""
    thread = Path(f"/proc/{pid}/task") / max(os.listdir(f"/proc/{pid}/task"), key=lambda tid: has_maps(pid, tid))
    changed = set()
    with open(thread / "mem", "rb", buffering=0) as memory:
        for start, end, offset, path in re.findall(r"(?m)^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/.*)$",
                                                   (thread / "maps").read_text()):
            if os.path.basename(path) == skipped:
                continue
            with open(path, "rb") as file:
                code = os.pread(file.fileno(), int(end, 16) - int(start, 16), int(offset, 16))
            if os.pread(memory.fileno(), len(code), int(start, 16)) != code:
                changed.add(os.path.basename(path))
    return changed


def has_maps(pid, tid):
    try:
        return bool(Path(f"/proc/{pid}/task/{tid}/maps").read_text())
    except OSError:
        return False


class Recorder:
    """`sonde record -p`, with its probes in place."""

    def __init__(self, work, pid, *flags, file="x.sonde", **options):
        self.recording = Recording(work, file)
        self.process = work.start("sonde", "record", "-o", file, "-p", str(pid), *flags, **options)
        self.said = ""
        while "Ctrl-C stops" not in self.said:
            line = self.process.popen.stderr.readline().decode()
            assert line, self.said
            self.said += line

    def stop(self):
        """Returns the calls of each function."""
        os.kill(self.process.pid, signal.SIGINT)
        self.said += self.process.finish().check().stderr
        return calls_in(self.recording)


def calls_in(recording):
    return {short(row["function"]): row["self"] for row in recording.report("--metric", "calls")["rows"] if row["self"]}


def short(name):
    return name.removeprefix("(anonymous namespace)::").partition("(")[0]


class Watcher:
    """`sonde watch -p`, with its probes in place. It checks that no reading goes backwards."""

    def __init__(self, work, pid, *flags, **options):
        self.process = work.start("sonde", "watch", "--format", "json", "--interval", "0.02", "-p", str(pid), *flags,
                                  **options)
        self.time = 0
        self.rows = {}
        self.said = ""
        self.read()

    def _take(self, line):
        reading = json.loads(line)
        rows = {short(row["function"]): row for row in reading["rows"]}
        assert reading["time"] > self.time
        for name, before in self.rows.items():
            for key in "calls", "wall", "cpu", "longest":
                assert (rows[name][key] or 0) >= (before[key] or 0)
        self.time, self.rows = reading["time"], rows
        return rows

    def read(self):
        return self._take(self.process.read_line())

    def until(self, holds):
        """The first reading of which it holds."""
        deadline = self.time + 60e9
        while not holds(self.read()):
            assert self.time < deadline, self.rows
        return self.rows

    def finish(self):
        """Returns the last reading."""
        result = self.process.finish().check()
        self.said = result.stderr
        for line in result.stdout.splitlines():
            self._take(line)
        return self.rows

    def stop(self):
        """Returns the calls of each function."""
        os.kill(self.process.pid, signal.SIGINT)
        return {name: row["calls"] for name, row in self.finish().items() if row["calls"]}
