"""Every sample of a run, and the conditions that it was taken in."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .cases import Metrics


@dataclass(frozen=True)
class Figure:
    median: float
    low: float
    high: float

    def __str__(self) -> str:
        if self.low == self.high:
            return short(self.median)
        return f"{short(self.median)} ({short(self.low)}–{short(self.high)})"


@dataclass
class Results:
    conditions: dict[str, str]
    samples: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def add(self, case: str, metrics: Metrics) -> None:
        for metric, value in metrics.items():
            self.samples.setdefault(case, {}).setdefault(metric, []).append(value)

    def merge(self, other: "Results") -> None:
        """Takes in a run of other cases."""
        self.samples |= other.samples
        self.errors += other.errors

    def rounds(self, case: str, metric: str) -> list[float]:
        return self.samples.get(case, {}).get(metric, [])

    def figure(self, case: str, metric: str) -> Figure | None:
        return summary(self.rounds(case, metric))

    def save(self, path: Path, **derived: object) -> None:
        path.write_text(json.dumps(asdict(self) | derived, indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        return Results(saved["conditions"], saved["samples"], saved["errors"])


def summary(values: list[float]) -> Figure | None:
    return Figure(statistics.median(values), min(values), max(values)) if values else None


def ratio(above: list[float], below: list[float]) -> Figure | None:
    """Round by round, since a shared machine's speed drifts by more than the proxies differ."""
    return summary([a / b for a, b in zip(above, below) if b > 0])


def short(value: float) -> str:
    """About three significant digits, and never an exponent."""
    if value == round(value) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{1 if abs(value) >= 10 else 2 if abs(value) >= 0.2 else 3}f}"
