"""Repeated measurements, and the table that shows them."""

import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Unit:
    name: str
    size: float  # In seconds, bytes or parts of one.
    decimals: int

    def number(self, value: float) -> str:
        return f"{value / self.size:.{self.decimals}f}"

    def show(self, value: float) -> str:
        return f"{self.number(value)} {self.name}"


MS = Unit("ms", 1e-3, 1)
US = Unit("us", 1e-6, 3)
KB = Unit("kB", 1e3, 1)
MB = Unit("MB", 1e6, 1)
PERCENT = Unit("%", 1e-2, 2)


class Series:
    def __init__(self, values: Iterable[float], unit: Unit) -> None:
        self.values = list(values)
        self.unit = unit
        self.median = statistics.median(self.values)

    def __str__(self) -> str:
        if len(self.values) == 1:
            return self.unit.show(self.median)
        low, _, high = statistics.quantiles(self.values, method="inclusive")
        return f"{self.unit.show(self.median)} [{self.unit.number(low)}, {self.unit.number(high)}]"


@dataclass(frozen=True)
class Figure:
    name: str
    sonde: Series
    peer: Series | None = None
    requirement: str = ""
    met: bool | None = None  # None for a figure that only informs.


def against_peer(name: str, sonde: Series, peer: Series, factor: int) -> Figure:
    """A figure that must be `factor` times smaller than the peer's."""
    limit = peer.median / factor
    return Figure(name, sonde, peer, f"<= 1/{factor} of peer = {peer.unit.show(limit)}", sonde.median <= limit)


def cells(figures: Sequence[Figure]) -> list[tuple[str, ...]]:
    verdicts = {True: "yes", False: "NO", None: ""}
    return [("figure", "sonde", "peer", "requirement", "met"),
            *((f.name, str(f.sonde), str(f.peer or ""), f.requirement, verdicts[f.met]) for f in figures)]


def table(figures: Sequence[Figure]) -> str:
    rows = cells(figures)
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def markdown_table(figures: Sequence[Figure]) -> str:
    heading, *rows = ("| " + re.sub("^ +", "&emsp;", " | ".join(row)) + " |" for row in cells(figures))
    return "\n".join([heading, "|---|--:|--:|---|---|", *rows])
