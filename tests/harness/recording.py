"""An experiment file, read through sonde's own commands."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.workspace import Result, Word, Workspace

Frames = tuple[str, ...]  # Outermost first.


def passes_through(frames: Frames, names: Frames) -> bool:
    """Whether each name is part of a frame's name, in this order. Part of, since compilers add `.constprop.0`."""
    rest = iter(frames)
    return all(any(name in frame for frame in rest) for name in names)


@dataclass(frozen=True)
class Stacks:
    rows: list[tuple[Frames, int]]

    @staticmethod
    def parse(folded: str) -> "Stacks":
        lines = (line.rpartition(" ") for line in folded.split("\n") if line)
        return Stacks([(tuple(stack.split(";")), int(value)) for stack, _, value in lines])

    @property
    def total(self) -> int:
        return sum(value for _, value in self.rows)

    def where(self, wanted: Callable[[Frames], bool]) -> "Stacks":
        return Stacks([row for row in self.rows if wanted(row[0])])

    def through(self, *names: str) -> "Stacks":
        return self.where(lambda frames: passes_through(frames, names))

    def share(self, *names: str) -> float:
        """The part of the total that lies under these frames."""
        return self.through(*names).total / max(self.total, 1)

    def __repr__(self) -> str:
        heaviest = sorted(self.rows, key=lambda row: -row[1])[:10]
        return "\n".join(f"{value} {';'.join(frames)[-400:]}" for frames, value in heaviest)


class Recording:
    def __init__(self, work: Workspace, file: str) -> None:
        self.work = work
        self.file = file

    def _json(self, command: str, *options: str) -> Any:
        return json.loads(self.work.sonde(command, self.file, "--format", "json", *options).check().stdout)

    @cached_property
    def info(self) -> Any:
        return self._json("info")

    def report(self, *options: str) -> Any:
        return self._json("report", *options)

    def total(self, metric: str = "cpu") -> int:
        return int(next(row["total"] for row in self.info["metrics"] if row["name"] == metric))

    def stacks(self, *options: str, metric: str = "cpu") -> Stacks:
        export = self.work.sonde("export", self.file, "--format", "folded", "--metric", metric, *options)
        return Stacks.parse(export.check().stdout)


def record(work: Workspace, *command: Word, flags: tuple[str, ...] = (), file: str = "x.sonde",
           **options: Any) -> tuple[Result, Recording]:
    """Runs `sonde record -o FILE FLAGS -- COMMAND`. The options are those of Workspace.run()."""
    return work.sonde("record", "-o", file, *flags, "--", *command, **options), Recording(work, file)
