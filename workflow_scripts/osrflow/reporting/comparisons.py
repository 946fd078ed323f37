"""One paired difference across seeds, and how it is shown."""

import statistics
from dataclasses import dataclass, replace
from functools import cached_property

from osrflow.metrics import verdicts
from osrflow.metrics.intervals import seed_margin
from osrflow.metrics.verdicts import Expectation
from osrflow.reporting import wording
from osrflow.reporting.exhibit import Entry, Table, by_seed
from osrflow.reporting.results import Measure, Result, Results, finished

HIGHER, LOWER = Expectation("higher", low=0), Expectation("lower", high=0)
ALIKE = Expectation("within ±1 point", -1, 1)
AGAINST_THE_PAPER = "the paper's own table goes against it"


def paired(
    ours: list[Result], theirs: list[Result], measure: Measure, their_measure: Measure | None = None
) -> list[float]:
    first, second = by_seed(ours, measure), by_seed(theirs, their_measure or measure)
    return [first[seed] - second[seed] for seed in first if seed in second]


def smallest_step(cells: list[Result], measure: Measure) -> float:
    """What one test image adds to the accuracy. The other metrics' steps are negligible."""
    if measure.metric != "accuracy":
        return 0
    counts = [cell.summary.get("images", {}).get("known") for cell in finished(cells)]
    return max((measure.factor / count for count in counts if count), default=0)


def excuse(results: Results, cells: list[Result]) -> str:
    """Why a comparison of these cells counts in no claim. Empty if it counts."""
    if any(map(results.is_a_substitute, cells)):
        return "its data is a substitute"
    if any(cell.settings["protocol"] == "released" for cell in cells):
        return "it follows the authors' code, not their text"
    if results.reproduces and not all(results.published_row(cell.benchmark) for cell in cells):
        return "the paper has no such benchmark"
    if any(map(results.is_a_variation, cells)):
        return "another benchmark here has the paper's data and settings for it"
    return ""


def interval_text(differences: list[float], decimals: int) -> str:
    mean, margin = statistics.fmean(differences), seed_margin(differences)
    bounds = (
        ""
        if margin is None
        else f" [{mean - margin:+,.{decimals}f}, {mean + margin:+,.{decimals}f}]"
    )
    return f"{mean:+,.{decimals}f}{bounds}".replace("-", "−")


def difference_entry(differences: list[float], decimals: int, departs: bool) -> Entry:
    if not differences:
        return Entry("–")
    return Entry(
        interval_text(differences, decimals), tuple(differences), decimals, departs=departs
    )


@dataclass(frozen=True)
class Comparison:
    benchmark: str
    subject: str  # such as "L2 vs Base"
    measure: Measure
    expected: Expectation
    differences: list[float]
    departs: bool  # either side, from the paper's data or settings
    published: float | None = None
    excused: str = ""  # why it is shown but not counted, beside a published table against it
    unfinished: int = 0  # seeds that are planned, and lack one side
    worst_of: int = 1  # so many differences, if their own values picked this one
    step: float = 0  # the least by which the metric can change
    by_chance: bool = False  # it contradicts, but not after its claim's correction

    @cached_property
    def outcome(self) -> str:
        return self.expected.verdict(self.differences)

    @property
    def verdict(self) -> str:
        return wording.verdict(self.outcome, self.departs)

    @property
    def p_against(self) -> float:
        return self.worst_of * self.expected.p_against(self.differences, self.step)

    @property
    def contradicts(self) -> bool:
        return self.outcome == verdicts.CONTRADICTED and not self.by_chance

    @property
    def tone(self) -> str:
        if self.not_counted:
            return "uncounted"
        return "chance" if self.by_chance else wording.tone(self.verdict)

    @property
    def not_counted(self) -> str:
        against = self.published is not None and not self.expected.holds_for(self.published)
        return self.excused or (AGAINST_THE_PAPER if against else "")

    @property
    def metric(self) -> str:
        return self.measure.title.rstrip(" ↑↓")

    def under_another_score(self) -> "Comparison":
        """The paper has no such value, but what it never claimed need not survive a new score."""
        against = self.not_counted and f"{AGAINST_THE_PAPER}, by its own score"
        return replace(self, published=None, excused=self.excused or against)

    def explanation(self) -> str:
        if self.not_counted:
            return f"Not counted: {self.not_counted}."
        if self.by_chance:
            return "It may be chance: it does not stand after Holm's correction."
        if self.outcome != verdicts.INCONCLUSIVE:
            return ""
        if not any(self.differences):
            return "No seed shows any difference."
        side = "with" if self.expected.holds_for(statistics.fmean(self.differences)) else "against"
        if len(self.differences) == 1:
            return f"Leans {side} the claim; one seed gives no interval."
        agreeing, needed = (
            sum(map(self.expected.holds_for, self.differences)),
            self.expected.seeds_to_decide(self.differences),
        )
        more = f"about {needed}" if needed else f"over {verdicts.MOST_SEEDS}"
        agreement = f"{agreeing} of {len(self.differences)} seeds agree with it"
        return f"Leans {side} the claim; {agreement}, and {more} would decide."


def comparisons_table(comparisons: list[Comparison]) -> Table:
    def row(one: Comparison) -> list[Entry]:
        decimals = one.measure.decimals
        printed = None if one.published is None else f"{round(one.published, 6):+,g}"
        return [
            *map(Entry, (one.benchmark, one.subject, one.metric, one.expected.words)),
            replace(
                difference_entry(one.differences, decimals, one.departs),
                published=printed,
                detail=f"{one.unfinished} not run" if one.unfinished and one.differences else "",
            ),
            Entry(one.verdict, detail=one.explanation(), tone=one.tone, departs=one.departs),
        ]

    ours = "Ours [95% interval, uncorrected]"
    header = ["Benchmark", "Difference", "Metric", "Claimed", ours, "Verdict"]
    return Table(header, list(map(row, comparisons)), 4)
