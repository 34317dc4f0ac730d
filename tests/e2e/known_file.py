"""An experiment whose every number is known, so that tests of the analysis need no sampling and no tolerance.

    ms          0        100       200       300       400       500       600       700       800      1000
    10 app      main>parse>malloc  |main>walk>walk>walk>leaf     |main>[syscall read] (waiting)
    11 worker            |start>work>malloc  |start>[preempted]
    20 tool                                  |main>parse         |[kernel]
                                   mark1                         mark2
"""

import json
from typing import Any

from file_format import RESOURCES, Writer
from harness import Result, Workspace

MS = 1_000_000
MALLOC = "malloc@/lib/libc.so.6"
SAMPLE, REMAINDER, BLOCKED, PREEMPTED = 1, 2, 3, 4


def begin() -> Writer:
    writer = Writer()
    for name, kinds in dict(cpu=(1, 2), wait=(3, 4), wall=(1, 2, 3, 4)).items():
        for kind in kinds:
            writer.add("metrics", name=name, unit="ns", event_kind=kind)
    return writer


def add_process(writer: Writer, pid: int, *arguments: str, start: int = 0, parent: int = 0) -> int:
    process = writer.add("processes", pid=pid, parent=parent, time=start * MS)
    writer.add("facts", key=64, subject=process, time=start * MS, text=arguments[0].rpartition("/")[2])
    writer.add("facts", key=65, subject=process, text="".join(word + "\0" for word in arguments))
    return process


def add_thread(writer: Writer, tid: int, process: int, name: str, start: int = 0, end: int = 0) -> int:
    thread = writer.add("threads", tid=tid, process=process, time=start * MS)
    writer.add("facts", key=96, subject=thread, text=name)
    if end:
        writer.add("facts", key=97, subject=thread, time=end * MS)
    return thread


def add_event(writer: Writer, kind: int, thread: int, start: int, end: int, *names: str, cpu: int = -1) -> None:
    writer.add("events", kind, time=start * MS, duration=(end - start) * MS, thread=thread, stack=writer.stack(*names),
               cpu_plus_one=cpu + 1, value0=(end - start) * MS)


def add_resources(writer: Writer, process: int, start: int, end: int, **values: int) -> None:
    known = sum(1 << RESOURCES.index(name) for name in values)
    writer.add("resources", process=process, known=known, time=end * MS, duration=(end - start) * MS, **values)


def unfinished() -> Writer:
    writer = begin()
    app = add_process(writer, 10, "/bin/app", "-x")
    tool = add_process(writer, 20, "/usr/libexec/some/long/way/down/tool", "in.txt", start=300, parent=app)
    main = add_thread(writer, 10, app, "app")
    worker = add_thread(writer, 11, app, "worker", 100, 400)
    other = add_thread(writer, 20, tool, "tool", 300, 600)
    add_event(writer, SAMPLE, main, 0, 200, "main", "parse", MALLOC, cpu=0)
    add_event(writer, SAMPLE, main, 200, 500, "main", "walk", "walk", "walk", "leaf", cpu=0)
    add_event(writer, BLOCKED, main, 500, 1000, "main", "[syscall read]")
    add_event(writer, SAMPLE, worker, 100, 300, "start", "work", MALLOC, cpu=1)
    add_event(writer, PREEMPTED, worker, 300, 400, "start", "[preempted]")
    add_event(writer, SAMPLE, other, 300, 500, "main@/bin/tool", "parse@/bin/tool", cpu=1)
    add_event(writer, REMAINDER, other, 500, 600, "[kernel]", cpu=1)
    writer.add("facts", key=66, subject=tool, time=600 * MS)
    writer.add("facts", key=67, subject=tool, number=3 << 8)
    writer.add("facts", key=17, time=200 * MS, number=1)
    writer.add("facts", key=17, time=500 * MS, number=2)
    add_resources(writer, app, 0, 500, user_time=700 * MS, system_time=0, rss=4 << 20, read_bytes=1000, threads=2)
    add_resources(writer, tool, 0, 500, user_time=200 * MS, system_time=0, rss=1 << 20, threads=1)
    add_resources(writer, app, 500, 1000, user_time=0, system_time=0, rss=2 << 20, read_bytes=24, threads=1)
    return writer


class Example:
    def __init__(self, work: Workspace, file: str = "x.sonde") -> None:
        self.work = work
        self.path = work.path / file

    def sonde(self, command: str, *options: str, **more: Any) -> Result:
        return self.work.sonde(command, self.path.name, *options, **more)

    def text(self, command: str, *options: str, **env: str) -> str:
        return self.sonde(command, *options, env=env).check().stdout

    def json(self, command: str, *options: str) -> Any:
        return json.loads(self.text(command, *options, "--format", "json"))

    def rows(self, keys: str, *options: str) -> list[tuple[Any, ...]]:
        """Some keys of each row of a report, with times in ms."""
        times = ("self", "total", "cpu", "wait", "lifetime", "time", "duration", "user_time")
        return [tuple(row[key] / MS if key in times and row[key] else row[key] for key in keys.split())
                for row in self.json("report", *options)["rows"]]


def make_example(work: Workspace, writer: Writer | None = None) -> Example:
    work.write("x.sonde", (writer or unfinished().end(1000 * MS)).data)
    return Example(work)
