"""Each claim's verdict, and the exhibit that holds its evidence."""

import statistics
from collections import Counter
from dataclasses import dataclass

from osrflow.metrics import verdicts
from osrflow.reporting.comparisons import Comparison, comparisons_table, interval_text
from osrflow.reporting.exhibit import Exhibit
from osrflow.reporting.results import group

_ORDER = (verdicts.SUPPORTED, verdicts.CONTRADICTED, verdicts.INCONCLUSIVE, verdicts.NOT_RUN)


@dataclass(frozen=True)
class Claim:
    name: str
    comparisons: list[Comparison]
    missing: tuple[str, ...] = ()  # variants that the claim names and the plan lacks

    @property
    def key(self) -> str:
        return f"claim-{self.name}"

    @property
    def counted(self) -> list[Comparison]:
        return [one for one in self.comparisons if not one.not_counted]

    @property
    def verdict(self) -> str:
        return verdicts.overall(
            [one.verdict for one in self.counted] + [verdicts.NOT_RUN] * len(self.missing)
        )

    @property
    def tally(self) -> str:
        counts = Counter(one.verdict for one in self.counted)
        found = [f"{counts[verdict]} {verdict}" for verdict in _ORDER if counts[verdict]]
        if uncounted := len(self.comparisons) - len(self.counted):
            found.append(f"{uncounted} not counted")
        if self.missing and self.comparisons:
            found.append(f"not run: {', '.join(self.missing)}")
        return ", ".join(found)

    @property
    def effects(self) -> list[str]:
        """The smallest and the largest difference in the claim's first metric."""
        measured = [one for one in self.counted if one.differences]
        if not measured:
            return []
        first, *_ = group(measured, lambda one: one.measure.metric).values()
        ordered = sorted(first, key=lambda one: statistics.fmean(one.differences))
        several = len({one.benchmark for one in first}) > 1
        return [
            f"{interval_text(one.differences, one.measure.decimals)}: {one.metric}, {one.subject}"
            + f", {one.benchmark}" * several
            for one in (ordered[0], ordered[-1])[: len(ordered)]
        ]

    def exhibit(self) -> Exhibit:
        table = comparisons_table(self.comparisons) if self.comparisons else None
        summary = f"{self.verdict.capitalize()}: {self.tally}." if self.tally else "Not run."
        return Exhibit(
            self.key, self.key, table, subject=summary, folded=len(self.comparisons) > 12
        )
