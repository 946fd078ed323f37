"""The comparisons behind the claims of Rabin et al. 2024."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from osrflow.metrics.verdicts import Expectation
from osrflow.plan.catalogue import EVERY_MODELS_SCORES
from osrflow.reporting.comparisons import ALIKE, HIGHER, LOWER, Comparison, paired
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
        number = _TABLES.get(study) or next((n for n, m in ONE_MEASURE.items() if m == measure), 0)
        row = self.results.published_row(benchmark)
        row = f"{row} Adam" if study == "adam" else row
        return self.published.value(number, row, PUBLISHED_SERIES.get(series), measure.metric)

    def compare(
        self,
        study: str,
        pairs: list[tuple[Series, Series]],
        tests: list[Test],
        rows: tuple[str, ...] = (),
    ) -> Iterator[Comparison]:
        for benchmark, cells in by_benchmark(self.results.of_study(study)).items():
            if rows and self.results.published_row(benchmark) not in rows:
                continue
            series = by_series(cells)
            for (measure, expected), pair in product(tests, pairs):
                first, second = (self._printed(study, benchmark, side, measure) for side in pair)
                yield Comparison(
                    self.results.benchmark_title(benchmark),
                    " vs ".join(self.results.series_title(*side) for side in pair),
                    measure,
                    expected,
                    paired(series.get(pair[0], []), series.get(pair[1], []), measure),
                    float(first) - float(second) if first and second else None,
                )


def regularization_claims(results: Results, published: Published) -> dict[str, list[Comparison]]:
    compare, singles = _Claims(results, published).compare, _pairs(_SINGLES)
    no_higher = Expectation("at most 1 point higher", high=1)
    no_lower = Expectation("at most 0.01 lower", low=-0.01)
    other_scores = [
        (replace(AUROC, score=score, title=f"AUROC, {score}"), HIGHER)
        for score in EVERY_MODELS_SCORES
        if score != AUROC.score
    ]
    claims = {
        "R1": compare("regularizers", singles, _OPEN_SET),
        "R2": compare("regularizers", _pairs(["l2", "mu", "cm"]), [(ACCURACY, HIGHER)]),
        "R3": compare(
            "regularizers",
            _pairs(["ls"]),
            [(AUROC, HIGHER), (ACCURACY, ALIKE)],
            ("CI 10+", "TIN 100-100"),
        ),
        "R4": compare(
            "stacked",
            _pairs(["cm_l2", "cm_l2_ls"], ["l2", "ls", "cm"]),
            [*_OPEN_SET, (ACCURACY, HIGHER)],
        ),
        "R5": compare("adam", singles, _OPEN_SET),
        "R6": compare(
            "depth",
            [(("base", "resnet101"), ("base", "resnet18"))],
            [(AUROC, HIGHER), (ACCURACY, no_higher)],
        ),
        "R7": compare(
            "regularizers",
            singles,
            [(ONE_MEASURE[8], LOWER), (ONE_MEASURE[9], no_lower), (ONE_MEASURE[10], LOWER)],
        ),
        # The paper's evidence: these two have a higher AUROC than Base, and larger weights.
        "R8": compare(
            "regularizers", _pairs(["mu", "cm"]), [(AUROC, HIGHER), (ONE_MEASURE[11], HIGHER)]
        ),
        "R9": compare("regularizers", _pairs(["cm"], ["l2", "ls", "mu"]), [(AUROC, HIGHER)]),
        "X1": compare("regularizers", singles, other_scores),
    }
    return {name: list(comparisons) for name, comparisons in claims.items()}
