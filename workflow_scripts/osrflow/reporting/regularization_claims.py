"""The comparisons behind the claims of Rabin et al. 2024."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from osrflow.metrics.verdicts import CONTRADICTED, MIXED, SUPPORTED, Expectation, overall
from osrflow.plan.catalogue import EVERY_MODELS_SCORES
from osrflow.reporting.claims import Claim
from osrflow.reporting.comparisons import (
    AGAINST_THE_PAPER,
    ALIKE,
    HIGHER,
    LOWER,
    Comparison,
    excuse,
    paired,
    smallest_step,
)
from osrflow.reporting.published import Published
from osrflow.reporting.regularization_tables import ONE_MEASURE, PUBLISHED_SERIES
from osrflow.reporting.results import (
    ACCURACY,
    AUROC,
    OVERLAP,
    Measure,
    Results,
    by_benchmark,
    by_series,
    depart,
    group,
    unfinished_seeds,
)

Series = tuple[str, str]
Test = tuple[Measure, Expectation]

_SINGLES = ("l2", "ls", "mu", "cm")
_TABLES = {"stacked": 5, "adam": 6, "depth": 7}
_OPEN_SET: list[Test] = [(AUROC, HIGHER), (OVERLAP, LOWER)]


def _pairs(
    variants: Iterable[str], others: Iterable[str] = ("base",)
) -> list[tuple[Series, Series]]:
    return [((one, ""), (other, "")) for one, other in product(variants, others)]


@dataclass(frozen=True)
class _Claims:
    results: Results
    published: Published

    def _printed(self, study: str, benchmark: str, series: Series, measure: Measure) -> str | None:
        number = _TABLES.get(study) or next(
            n for n, printed in ONE_MEASURE.items() if printed.metric == measure.metric
        )
        row = self.results.published_row(benchmark)
        row = f"{row} Adam" if study == "adam" else row
        return self.published.value(number, row, PUBLISHED_SERIES.get(series), measure.metric)

    def _compare(
        self,
        study: str,
        pairs: list[tuple[Series, Series]],
        tests: list[Test],
        rows: tuple[str, ...],
    ) -> Iterator[Comparison]:
        for benchmark, cells in by_benchmark(self.results.of_study(study)).items():
            if rows and self.results.published_row(benchmark) not in rows:
                continue
            series = by_series(cells)
            for (measure, expected), pair in product(tests, pairs):
                first, second = (self._printed(study, benchmark, side, measure) for side in pair)
                ours, theirs = (series.get(side, []) for side in pair)
                one = Comparison(
                    self.results.benchmark_title(benchmark),
                    " vs ".join(self.results.series_title(*side) for side in pair),
                    measure,
                    expected,
                    paired(ours, theirs, measure),
                    depart(ours + theirs, measure),
                    float(first) - float(second) if first and second else None,
                    excuse(self.results, cells),
                    unfinished=unfinished_seeds(ours + theirs),
                    step=smallest_step(ours, measure),
                )
                yield one if measure.score in ("", AUROC.score) else one.under_another_score()

    def claim(
        self,
        name: str,
        study: str,
        pairs: list[tuple[Series, Series]],
        tests: list[Test],
        rows: tuple[str, ...] = (),
    ) -> Claim:
        """About the `rows` that it names; or else, at paper scale, all of the paper's."""
        needed = list(rows)
        if not rows and self.results.at_paper_scale:
            tabled = self.published.settings(_TABLES.get(study, 4))
            needed = [row.removesuffix(" Adam") for row in tabled]
        comparisons = list(self._compare(study, pairs, tests, rows))
        return Claim(
            name, comparisons, self.results.absent_rows(self.results.of_study(study), needed)
        )


def _by_example(claim: Claim) -> Claim:
    """One recipe on one benchmark proves it, so only the examples that do best are counted."""
    examples = group(claim.comparisons, lambda one: (one.benchmark, one.subject))
    found = {
        key: overall([one.outcome for one in example])
        for key, example in examples.items()
        if not any(one.not_counted for one in example)
    }
    counted = (
        [key for key, verdict in found.items() if verdict == SUPPORTED]
        or [key for key, verdict in found.items() if verdict not in (CONTRADICTED, MIXED)]
        or list(found)
    )
    reasons = {
        key: "" if key in counted else "the claim needs only its best example" for key in found
    }
    return replace(
        claim,
        comparisons=[
            replace(one, excused=one.excused or reasons.get(key, AGAINST_THE_PAPER))
            for key, example in examples.items()
            for one in example
        ],
    )


def regularization_claims(results: Results, published: Published) -> list[Claim]:
    claim, singles = _Claims(results, published).claim, _pairs(_SINGLES)
    kept = Expectation("less than 0.01 lower", low=-0.01)
    other_scores = [
        (replace(AUROC, score=score, title=f"AUROC, {score}"), HIGHER)
        for score in EVERY_MODELS_SCORES
        if score != AUROC.score
    ]
    return [
        claim("R1", "regularizers", singles, _OPEN_SET),
        claim("R2", "regularizers", _pairs(["l2", "mu", "cm"]), [(ACCURACY, HIGHER)]),
        claim(
            "R3",
            "regularizers",
            _pairs(["ls"]),
            [(AUROC, HIGHER), (ACCURACY, ALIKE)],
            ("CI 10+", "TIN 100-100"),
        ),
        claim(
            "R4",
            "stacked",
            _pairs(["cm_l2", "cm_l2_ls"], ["l2", "ls", "cm"]),
            [*_OPEN_SET, (ACCURACY, HIGHER)],
        ),
        claim("R5", "adam", singles, _OPEN_SET),
        claim(
            "R6",
            "depth",
            [(("base", "resnet101"), ("base", "resnet18"))],
            [(AUROC, HIGHER), (ACCURACY, replace(LOWER, words="no higher"))],
        ),
        claim(
            "R7",
            "regularizers",
            singles,
            [(ONE_MEASURE[8], LOWER), (ONE_MEASURE[9], kept), (ONE_MEASURE[10], LOWER)],
        ),
        _by_example(
            claim(
                "R8",
                "regularizers",
                singles,
                [(AUROC, HIGHER), (ONE_MEASURE[11], HIGHER)],
                # The best of many examples would too often be one by chance.
                tuple(published.settings(11)) if results.at_paper_scale else (),
            )
        ),
        claim("R9", "regularizers", _pairs(["cm"], ["l2", "ls", "mu"]), [(AUROC, HIGHER)]),
        claim("X1", "regularizers", singles, other_scores),
    ]
