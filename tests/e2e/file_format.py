"""A reader and a writer of experiment files, made from docs/format.md alone."""

import struct
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import xxhash
import zstandard

Row = dict[str, Any]
Names = tuple[str, ...]

MAGIC = b"\x89SONDE\r\n"
END, FILE_DATA = 13, 16
EXITS, VALUE_STEP = ("returned", "left", "unfinished", "replaced"), 16
RESOURCES = ("user_time system_time minor_faults major_faults voluntary_switches involuntary_switches read_bytes "
             "write_bytes disk_read_bytes disk_write_bytes rss peak_rss threads").split()


def _columns(first: str, from_16: Sequence[str] = ()) -> dict[int, str]:
    return {**dict(enumerate(first.split(), 1)), **dict(enumerate(from_16, 16))}


TABLES = {
    1: ("strings", _columns("text*")),
    2: ("objects", _columns("kind path* build_id* size modified")),
    3: ("frames", _columns("object offset")),
    4: ("stacks", _columns("parent frame")),
    5: ("functions", _columns("name file line")),
    6: ("names", _columns("frame depth function file line")),
    7: ("processes", _columns("pid parent time")),
    8: ("threads", _columns("tid process time")),
    9: ("mappings", _columns("process object time start size offset")),
    10: ("metrics", _columns("name* unit* description* event_kind value")),
    11: ("facts", _columns("key subject time number text*")),
    12: ("events", _columns("time duration thread stack cpu_plus_one key other_stack", ["value0", "value1", "value2",
                                                                                        "value3"])),
    14: ("resources", _columns("process known time duration", RESOURCES)),
    15: ("labels", _columns("name* is_removed from to threads*")),
    17: ("files", _columns("role object path* build_id* size modified hash pieces*")),
    18: ("probes", _columns("state frame function* object* reason*")),
    19: ("calls", _columns("thread time duration steps* delays* values*")),
    40: ("locks", _columns("kind process stack address symbol*")),
    41: ("deadlocks", _columns("number role thread lock stack")),
}


def checksum(data: bytes) -> int:
    return xxhash.xxh3_64_intdigest(data) & 0xffffffff


def sealed(header: bytes) -> bytes:
    return header + struct.pack("<I", checksum(header))


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def __bool__(self) -> bool:
        return self.at < len(self.data)

    def varint(self) -> int:
        byte = self.data[self.at]
        self.at += 1
        return byte if byte < 128 else byte & 127 | self.varint() << 7

    def counted_bytes(self) -> bytes:
        size = self.varint()
        self.at += size
        return self.data[self.at - size:self.at]


def decode_table(columns: dict[int, str], payload: bytes) -> list[Row]:
    table = Cursor(payload)
    blank = {name.rstrip("*"): b"" if "*" in name else 0 for name in columns.values()}
    rows = [dict(blank) for _ in range(table.varint())]
    while table:
        column, encoding, cells, value = table.varint(), table.varint(), Cursor(table.counted_bytes()), 0
        for row in rows if column in columns else ():
            cell: Any = cells.counted_bytes() if encoding == 2 else cells.varint()
            value = (value + (cell >> 1 ^ -(cell & 1))) % 2**64 if encoding == 1 else cell
            row[columns[column].rstrip("*")] = value
    return rows


class Reader:
    """Reads a file that is whole. `chunks` has the kind and the raw payload at each offset."""

    def __init__(self, data: bytes) -> None:
        assert data[:16] == sealed(MAGIC + struct.pack("<I", 1))
        self.chunks: dict[int, tuple[int, bytes]] = {}
        self.rows: dict[str, list[Row]] = defaultdict(list)
        at = 16
        while at < len(data):
            kind, subkind, stored, raw, _, _, expected = struct.unpack_from("<IIIIQQI", data, at)
            payload = data[at + 40:at + 40 + stored]
            assert data[at:at + 40] == sealed(data[at:at + 36]) and checksum(payload) == expected
            self.chunks[at] = kind, payload if stored == raw else zstandard.decompress(payload, raw)
            if kind in TABLES:
                name, columns = TABLES[kind]
                self.rows[name] += [{**row, "subkind": subkind} for row in decode_table(columns, self.chunks[at][1])]
            at += 40 + stored

    def row(self, table: str, number: int) -> Row:
        return self.rows[table][number - 1]

    def frame_names(self) -> dict[int, Names]:
        names: dict[int, Names] = {}
        for row in self.rows["names"]:
            name = self.row("strings", self.row("functions", row["function"])["name"])["text"]
            names[row["frame"]] = names.get(row["frame"], ())[:row["depth"]] + (name.decode(),)
        return names

    def folded(self, metric: str) -> Counter[Names]:
        """The metric by stack of names, outermost first."""
        names = self.frame_names()
        stacks: list[Names] = [()]
        for row in self.rows["stacks"]:
            marker = self.row("objects", self.row("frames", row["frame"])["object"])["path"].decode()
            stacks.append(stacks[row["parent"]] + names.get(row["frame"], (marker,)))
        sums: Counter[Names] = Counter()
        for term in (row for row in self.rows["metrics"] if row["name"] == metric.encode()):
            for event in self.rows["events"]:
                if event["subkind"] == term["event_kind"]:
                    sums[stacks[event["stack"]]] += event[f"value{term['value']}"]
        return +sums

    def calls(self) -> list[Row]:
        """Every traced call, in the order of entry within each thread. `values` are by place."""
        names = self.frame_names()
        calls: list[Row] = []
        running: dict[int, list[Row]] = defaultdict(list)
        latest: dict[int, Row] = {}
        for row in self.rows["calls"]:
            steps, delays, values = Cursor(row["steps"]), Cursor(row["delays"]), Cursor(row["values"])
            thread, time, stack = row["thread"], row["time"], running[row["thread"]]
            while steps:
                step = steps.varint()
                time += 0 if step == VALUE_STEP else delays.varint()
                if step == VALUE_STEP:
                    place, form = divmod(values.varint(), 16)
                    cell: Any = values.counted_bytes() if form in (2, 3) else values.varint()
                    latest[thread]["values"][place] = cell >> 1 ^ -(cell & 1) if form == 0 else cell
                elif step & 3:
                    latest[thread] = dict(thread=thread, depth=len(stack), function=names[step >> 2][0], start=time,
                                          duration=None, tail=step & 3 == 2, end="untimed", values={})
                    calls.append(latest[thread])
                    stack += [] if step & 3 == 3 else [latest[thread]]
                else:
                    latest[thread] = stack.pop()
                    latest[thread].update(duration=time - latest[thread]["start"], end=EXITS[step >> 2])
            for call in stack:
                call.update(duration=row["time"] + row["duration"] - call["start"], end="unfinished")
        return calls

    def contents(self, file: Row) -> bytes:
        pieces, data = Cursor(file["pieces"]), b""
        while pieces:
            data += self.chunks[pieces.varint()][1]
        assert len(data) == file["size"] and xxhash.xxh3_64_intdigest(data) == file["hash"]
        return data


def chunk(kind: int, payload: bytes, subkind: int = 0, first: int = 0, last: int = 0) -> bytes:
    sizes = (len(payload), len(payload))
    return sealed(struct.pack("<IIIIQQI", kind, subkind, *sizes, first, last, checksum(payload))) + payload


class Writer:
    """Writes each row as a chunk of its own. Texts may be str, with surrogates for other bytes."""

    def __init__(self, version: int = 1) -> None:
        self.data = sealed(MAGIC + struct.pack("<I", version))
        self.counts: Counter[str] = Counter()
        self.known: dict[object, int] = {}

    def add(self, table: str, subkind: int = 0, **cells: Any) -> int:
        """Returns the row's ID."""
        kind, columns = next((kind, columns) for kind, (name, columns) in TABLES.items() if name == table)
        ids = {name.rstrip("*"): column for column, name in columns.items()}
        payload = varint(1)
        for name, cell in cells.items():
            cell = cell.encode(errors="surrogateescape") if isinstance(cell, str) else cell
            encoding, data = (2, varint(len(cell)) + cell) if isinstance(cell, bytes) else (0, varint(cell))
            payload += varint(ids[name]) + varint(encoding) + varint(len(data)) + data
        time, duration = cells.get("time", 0), cells.get("duration", 0)
        first = time - duration if table == "resources" else time
        self.data += chunk(kind, payload, subkind, first, first + duration)
        self.counts[table] += 1
        return self.counts[table]

    def intern(self, table: str, **cells: Any) -> int:
        key = (table, *cells.items())
        if key not in self.known:
            self.known[key] = self.add(table, **cells)
        return self.known[key]

    def frame(self, name: str) -> int:
        """`name` is "[marker]", "function" of /bin/app, or "function@/PATH"."""
        if name.startswith("["):
            return self.intern("frames", object=self.intern("objects", kind=4, path=name))
        function, _, path = name.partition("@/")
        string = self.intern("strings", text=function)
        frame = self.intern("frames", object=self.intern("objects", path="/" + (path or "bin/app")), offset=string)
        self.intern("names", frame=frame, function=self.intern("functions", name=string))
        return frame

    def stack(self, *names: str) -> int:
        return self.intern("stacks", parent=self.stack(*names[:-1]), frame=self.frame(names[-1])) if names else 0

    def archive(self, path: str, contents: bytes, role: int = 2) -> None:
        offset = len(self.data)
        self.data += chunk(FILE_DATA, contents)
        self.add("files", role=role, path=path, size=len(contents), hash=xxhash.xxh3_64_intdigest(contents),
                 pieces=varint(offset))

    def end(self, time: int) -> "Writer":
        self.data += chunk(END, b"", last=time)
        return self
