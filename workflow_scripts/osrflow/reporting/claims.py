"""Each claim's verdict, and the exhibit that holds its evidence."""

import statistics
from dataclasses import dataclass, replace
from functools import cached_property

from osrflow.metrics import verdicts
from osrflow.reporting import wording
from osrflow.reporting.comparisons import Comparison, comparisons_table, interval_text
from osrflow.reporting.exhibit import Exhibit
from osrflow.reporting.results import group


def _count(same: list[Comparison]) -> str:
    """Of comparisons with one verdict."""
    words = wording.so_many(len(same), same[0].verdict)
    if not any(one.by_chance for one in same):
        return words
    standing = sum(one.contradicts for one in same)
    return f"{words} ({standing or 'none'} after Holm's correction)"


@dataclass(frozen=True)
class Claim:
    name: str
    comparisons: list[Comparison]
    missing: tuple[str, ...] = ()  # what the claim is about, and the plan lacks
    notes: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"claim-{self.name}"

    @cached_property
    def _corrected(self) -> list[Comparison]:
        """The comparisons, with each contradiction marked that falls to Holm's correction."""
        places = [place for place, one in enumerate(self.comparisons) if not one.not_counted]
        stands = verdicts.holm([self.comparisons[place].p_against for place in places])
        fallen = {place for place, kept in zip(places, stands, strict=True) if not kept}
        return [
            replace(one, by_chance=place in fallen and one.outcome == verdicts.CONTRADICTED)
            for place, one in enumerate(self.comparisons)
        ]

    @property
    def counted(self) -> list[Comparison]:
        return [one for one in self._corrected if not one.not_counted]

    @property
    def _deciding(self) -> list[Comparison]:
        """Where runs like the paper's contradict it, no departure elsewhere changes that."""
        faithful = [one for one in self.counted if not one.departs]
        return faithful if any(one.contradicts for one in faithful) else self.counted

    @property
    def _outcome(self) -> str:
        outcomes = [
            verdicts.INCONCLUSIVE if one.by_chance else one.outcome for one in self._deciding
        ]
        return verdicts.overall(outcomes + [verdicts.NOT_RUN] * len(self.missing))

    @property
    def departs(self) -> bool:
        return any(one.departs for one in self._deciding)

    @property
    def verdict(self) -> str:
        return wording.verdict(self._outcome, self.departs)

    @property
    def tone(self) -> str:
        return wording.tone(self.verdict)

    @property
    def tally(self) -> str:
        by_verdict = group(self.counted, lambda one: one.verdict)
        ordered = sorted(by_verdict, key=wording.ORDER.index)
        parts = [", ".join(_count(by_verdict[verdict]) for verdict in ordered)]
        if short := sum(bool(one.unfinished and one.differences) for one in self.counted):
            parts.append(f"seeds are missing in {short}")
        if uncounted := len(self.comparisons) - len(self.counted):
            parts.append(f"{uncounted} not counted")
        if self.missing and self.comparisons:
            parts.append(f"it also needs {', '.join(self.missing)}")
        return "; ".join(filter(None, parts))

    @property
    def waits(self) -> bool:
        """Whether some of its runs are planned, and have no result."""
        return any(one.unfinished for one in self.counted)

    @property
    def effects(self) -> list[Comparison]:
        """Each metric's smallest and largest difference, and a contradiction if there is one."""
        measured = [one for one in self.counted if one.differences]
        shown: list[Comparison] = []
        for same in group(measured, lambda one: one.measure.metric).values():
            ordered = sorted(same, key=lambda one: statistics.fmean(one.differences))
            shown += (ordered[0], ordered[-1])[: len(ordered)]
        against = [one for one in self._deciding if one.contradicts]
        return shown if any(one in shown for one in against) else shown + against[:1]

    def describe(self, one: Comparison) -> str:
        several = len({other.benchmark for other in self.counted}) > 1
        words = [one.metric, one.subject, *[one.benchmark] * several]
        return f"{interval_text(one.differences, one.measure.decimals)}: {', '.join(words)}"

    def exhibit(self) -> Exhibit:
        table = comparisons_table(self._corrected) if self.comparisons else None
        summary = f"{self.verdict.capitalize()}: {self.tally}." if self.tally else "Not run."
        rest = f"The whole claim also needs {', '.join(self.missing)}, as in the preset paper."
        return Exhibit(
            self.key,
            self.key,
            table,
            subject=summary,
            notes=[*self.notes, *([rest] if self.missing and table else [])],
            folded=len(self.comparisons) > 12,
        )
