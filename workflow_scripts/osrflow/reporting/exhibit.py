"""What a report is made of: tables and figures, grouped in sections."""

import statistics
from dataclasses import dataclass, field

from matplotlib.figure import Figure

from osrflow.reporting.results import Measure, Result, group


@dataclass(frozen=True)
class Entry:
    """A table cell: a mean over seeds, or text."""

    text: str = ""
    values: tuple[float, ...] = ()
    decimals: int = 3
    published: str | None = None
    detail: str = ""

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.values) if self.values else None

    @property
    def sd(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    def __str__(self) -> str:
        numbers = [
            f"{number:,.{self.decimals}f}" for number in (self.mean, self.sd) if number is not None
        ]
        return " ± ".join(numbers) or self.text


def summarise(results: list[Result], measure: Measure, published: str | None = None) -> Entry:
    measured = (result for result in results if result.value(measure) is not None)
    # A seed counts once, however many folds it has.
    values = tuple(
        statistics.fmean(fold.value(measure) or 0 for fold in folds)
        for folds in group(measured, lambda result: result.seed).values()
    )
    missing = len({result.seed for result in results if result.waits_for})
    if not values:
        return Entry("not run" if missing else "–", published=published)
    return Entry("", values, measure.decimals, published, f"{missing} not run" if missing else "")


@dataclass(frozen=True)
class Table:
    """The first `label_columns` entries of each row name it."""

    header: list[str]
    rows: list[list[Entry]]
    label_columns: int = 1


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
