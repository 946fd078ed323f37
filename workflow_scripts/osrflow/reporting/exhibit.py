"""What a report is made of: tables and figures, grouped in sections."""

import hashlib
import re
import statistics
from dataclasses import dataclass, field, replace
from typing import Self

from matplotlib.figure import Figure

from osrflow.metrics.verdicts import matches
from osrflow.reporting.results import Measure, Result, depart, group, unfinished_seeds

NO_PICTURES = "Not drawn: the job that picks its images has failed."


@dataclass(frozen=True)
class Entry:
    """A table cell: a mean over seeds, or text."""

    text: str = ""
    values: tuple[float, ...] = ()
    decimals: int = 3
    published: str | None = None
    detail: str = ""
    matched: bool | None = None  # the published value, where it may be judged
    shade: float = 0  # up to 1, for the best
    tone: str = ""  # of a verdict
    departs: bool = False  # from the papers' data or settings

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.values) if self.values else None

    @property
    def sd(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    @property
    def mark(self) -> str:
        """A verdict needs none, since its words say it."""
        return "†" if self.departs and not self.tone else ""

    def beside(self, published: str | None) -> Self:
        """With the paper's value, which only the paper's data and settings can match."""
        matched = matches(published, self.values) if published and not self.departs else None
        return replace(self, published=published, matched=matched)

    def __str__(self) -> str:
        numbers = [
            f"{number:,.{self.decimals}f}" for number in (self.mean, self.sd) if number is not None
        ]
        return self.text or " ± ".join(numbers)


def slug(name: str, unique: bool = True) -> str:
    """For a file's name and an anchor."""
    plain = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")
    return (
        f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:4]}"
        if unique and plain != name
        else plain
    )


def by_seed(results: list[Result], measure: Measure) -> dict[int, float]:
    """A seed counts once, however many folds it has."""
    measured = (result for result in results if result.value(measure) is not None)
    return {
        seed: statistics.fmean(fold.value(measure) or 0 for fold in folds)
        for seed, folds in group(measured, lambda result: result.seed).items()
    }


def summarise(results: list[Result], measure: Measure, published: str | None = None) -> Entry:
    values = tuple(by_seed(results, measure).values())
    missing = unfinished_seeds(results)
    if not values:
        return Entry("not run" if missing else "–", published=published)
    entry = Entry(
        values=values,
        decimals=measure.decimals,
        detail=f"{missing} not run" if missing else "",
        departs=depart(results, measure),
    )
    return entry.beside(published)


@dataclass(frozen=True)
class Table:
    """The first `label_columns` entries of each row name it."""

    header: list[str]
    rows: list[list[Entry]]
    label_columns: int = 1

    @property
    def departs(self) -> bool:
        return any(entry.departs for row in self.rows for entry in row)


@dataclass(frozen=True)
class Exhibit:
    """A table or a figure. With neither, `notes` says why."""

    name: str  # of its files, and its anchor
    caption_key: str
    table: Table | None = None
    figure: Figure | None = None
    published: Table | None = None
    subject: str = ""
    notes: list[str] = field(default_factory=list)
    folded: bool = False  # the table opens on a click
    more: dict[str, Table] = field(default_factory=dict)  # folded too, by title
    departs: bool = True  # the figure's runs, from the papers. A table's entries each say so


@dataclass(frozen=True)
class Section:
    key: str
    exhibits: list[Exhibit]


def why_not_run(study: str, results: list[Result]) -> list[str]:
    if not results:
        return [f"Not run: add {study} to the config's run list."]
    return [
        f"Not run: {reason}." for reason in dict.fromkeys(r.waits_for for r in results) if reason
    ]
