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
    missing: tuple[str, ...] = ()  # what the claim is about, and the plan lacks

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
        if short := sum(bool(one.unfinished and one.differences) for one in self.counted):
            found[-1] += f"; seeds are missing in {short}"
        if uncounted := len(self.comparisons) - len(self.counted):
            found.append(f"{uncounted} not counted")
        if self.missing and self.comparisons:
            found.append(f"not run: {', '.join(self.missing)}")
        return ", ".join(found)

    @property
    def effects(self) -> list[Comparison]:
        """Each metric's smallest and largest difference, and a contradiction if there is one."""
        measured = [one for one in self.counted if one.differences]
        shown: list[Comparison] = []
        for same in group(measured, lambda one: one.measure.metric).values():
            ordered = sorted(same, key=lambda one: statistics.fmean(one.differences))
            shown += (ordered[0], ordered[-1])[: len(ordered)]
        against = [one for one in measured if one.verdict == verdicts.CONTRADICTED]
        return shown if any(one in shown for one in against) else shown + against[:1]

    def describe(self, one: Comparison) -> str:
        several = len({other.benchmark for other in self.counted}) > 1
        words = [one.metric, one.subject, *[one.benchmark] * several]
        return f"{interval_text(one.differences, one.measure.decimals)}: {', '.join(words)}"

    def exhibit(self) -> Exhibit:
        table = comparisons_table(self.comparisons) if self.comparisons else None
        summary = f"{self.verdict.capitalize()}: {self.tally}." if self.tally else "Not run."
        rest = f"To be supported, it also needs {', '.join(self.missing)}, as in the preset paper."
        return Exhibit(
            self.key,
            self.key,
            table,
            subject=summary,
            notes=[rest] if self.missing and table else [],
            folded=len(self.comparisons) > 12,
        )
