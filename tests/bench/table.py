"""Markdown tables of measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median


@dataclass
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        rows = [self.columns, ["---"] * len(self.columns), *self.rows]
        return "\n".join([f"### {self.title}", "", *(f"| {' | '.join(row)} |" for row in rows)])


def spread(values: Sequence[float]) -> str:
    """The median, then the least and the greatest."""
    return f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def ratios(own: Sequence[float], other: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(own, other, strict=True)]


def against(value: float, limit: float | None) -> str:
    return "" if limit is None else f"at most {limit:.4g}: {'met' if value <= limit else '**missed**'}"
