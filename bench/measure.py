"""Ways to measure a command, shared by all benchmarks."""

import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from harness import Workspace

TOOLS = Path(__file__).resolve().parent / "tools"
WORKLOADS = TOOLS.parent / "workloads"
TIMEOUT = 900

Command = tuple[str, ...]
T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    """In seconds."""
    wall: float  # Of the tool and its target together.
    target_wall: float
    target_cpu: float
    tool_cpu: float


class Bench:
    def __init__(self, work: Workspace, repeats: int) -> None:
        self.work = work
        self.repeats = repeats
        self._timed = work.compile(TOOLS / "timed.c")
        self._peak_memory = work.compile(TOOLS / "peak_memory.c")

    def _run(self, *command: str) -> None:
        self.work.run(*command, timeout=TIMEOUT, stdout=subprocess.DEVNULL).check()

    def _words(self, file: str) -> list[str]:
        return (self.work.path / file).read_text().split()

    def wall(self, command: Command) -> float:
        self._run(self._timed, "outer.time", *command)
        return float(self._words("outer.time")[0])

    def timing(self, tool: Command, target: Command) -> Timing:
        """Times a tool that runs a target, and the target from within."""
        wall = self.wall((*tool, self._timed, "inner.time", *target))
        target_wall, target_cpu = map(float, self._words("inner.time"))
        return Timing(wall, target_wall, target_cpu, float(self._words("outer.time")[1]) - target_cpu)

    def peak_memory(self, command: Command) -> int:
        """In bytes, of the command's own process and none of its children."""
        self._run(self._peak_memory, "peak.size", *command)
        return int(self._words("peak.size")[0]) * 1024

    def interleave(self, contenders: Mapping[str, Callable[[], T]], rounds_per_repeat: int = 1) -> dict[str, list[T]]:
        """Measures each in every round, after a round to warm up. The order rotates, so that drift favours none."""
        names = list(contenders)
        results: dict[str, list[T]] = {name: [] for name in names}
        for number in range(1 + self.repeats * rounds_per_repeat):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                results[name].append(contenders[name]())
        return {name: values[1:] for name, values in results.items()}
