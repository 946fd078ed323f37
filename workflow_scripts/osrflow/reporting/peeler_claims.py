"""The comparisons behind the claims of Liu et al. 2020."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from osrflow.reporting.claims import Claim
from osrflow.reporting.comparisons import (
    ALIKE,
    HIGHER,
    LOWER,
    Comparison,
    excuse,
    paired,
    smallest_step,
)
from osrflow.reporting.discovery_table import AVERAGE, by_category, threshold_notes
from osrflow.reporting.exhibit import by_seed
from osrflow.reporting.peeler_tables import auroc_by, printed_value
from osrflow.reporting.published import Published
from osrflow.reporting.results import (
    ACCURACY,
    Measure,
    Result,
    Results,
    depart,
    finished,
    group,
    unfinished_seeds,
)

Pair = tuple[str, str]  # of variants

_BASELINES = ("softmax", "openmax", "g_openmax", "counterfactual", "confidence")
_FEW_SHOT_BASELINES = ("gaussian_openmax", "gaussian_counterfactual")
_ADDITIONS = {
    "the Gaussian embedding": [("gaussian", "basic"), ("peeler", "open_loss")],
    "the open-set loss": [("open_loss", "basic"), ("peeler", "gaussian")],
}
_BY_DISTANCE = replace(auroc_by("max_logit"), title="AUROC (%), by distance")
_ABLATED = ("peeler", "gaussian")
_FLAT = ("test_unseen_classes", "test_open_queries")


def _gain_less_range(cells: list[Result]) -> list[float]:
    """For each seed: the open-set loss's mean gain, less PEELER's best level over its worst.

    The means over seeds name these two. Each seed's own range would hold the noise of training,
    which no number of seeds removes.
    """
    seeds = [
        {(cell.variant, cell.condition): cell.value(auroc_by(cell.score)) or 0 for cell in seed}
        for seed in group(cells, lambda cell: cell.seed).values()
        if seed == finished(seed) and {cell.variant for cell in seed} == set(_ABLATED)
    ]
    if not seeds:
        return []
    levels = sorted(
        (key for key in seeds[0] if key[0] == "peeler"),
        key=lambda key: sum(seed[key] for seed in seeds),
    )
    return [
        statistics.fmean(seed[key] - seed["gaussian", key[1]] for key in levels)
        - (seed[levels[-1]] - seed[levels[0]])
        for seed in seeds
    ]


def _large_scale_distance(cell: Result, measure: Measure) -> str:
    """‖f‖² cancels in the softmax, so learned prototypes stay near their start."""
    is_one = cell.settings["task"] == "classes" and measure.score == _BY_DISTANCE.score
    return "at large scale the distance only measures a feature's length" if is_one else ""


@dataclass(frozen=True)
class _Claims:
    results: Results
    published: Published

    def _title(self, cell: Result) -> str:
        return ", ".join(
            filter(None, (self.results.benchmark_title(cell.benchmark), cell.condition))
        )

    def claim(
        self, name: str, found: Iterable[tuple[Comparison, list[Result]]], rows: list[str]
    ) -> Claim:
        """At paper scale, it stays open until it has compared cells on each of the `rows`."""
        pairs = list(found)
        cells = [cell for _, compared in pairs for cell in compared]
        absent = self.results.absent_rows(cells, rows) if self.results.at_paper_scale else ()
        return Claim(name, [one for one, _ in pairs], absent)

    def _compare(
        self,
        title: str,
        ours: list[Result],
        theirs: list[Result],
        measure: Measure,
        subject: str = "",
    ) -> Comparison:
        """An AUROC without a score is each side's own."""
        mine, other = measure, measure
        if measure.metric == "auroc" and not measure.score:
            mine, other = (replace(measure, score=cells[0].score) for cells in (ours, theirs))
        first, second = (
            printed_value(self.results, self.published, cells[0], measure.metric)
            for cells in (ours, theirs)
        )
        one = Comparison(
            title,
            subject
            or " vs ".join(self.results.series_title(cells[0].variant) for cells in (ours, theirs)),
            measure,
            HIGHER,
            paired(ours, theirs, mine, other),
            depart(ours, mine) or depart(theirs, other),
            float(first) - float(second) if first and second else None,
            excuse(self.results, ours + theirs) or _large_scale_distance(ours[0], mine),
            unfinished=unfinished_seeds(ours + theirs),
            step=smallest_step(ours, measure),
        )
        return one.under_another_score() if measure.score else one

    def against(self, baselines: tuple[str, ...]) -> dict[str, list[Pair]]:
        return {self.results.series_title(name): [("peeler", name)] for name in baselines}

    def between(
        self,
        name: str,
        measures: dict[str, list[Measure]],
        tables: tuple[int, ...],
        parts: dict[str, list[Pair]],
    ) -> Claim:
        """`measures` go by study. Each of the `parts` needs one of its pairs, on any benchmark."""
        found, compared = [], set()
        cells = [cell for study in measures for cell in self.results.of_study(study)]
        for members in group(cells, lambda cell: (cell.benchmark, cell.condition)).values():
            variants, title = group(members, lambda cell: cell.variant), self._title(members[0])
            for measure, (part, pairs) in product(measures[members[0].study], parts.items()):
                for ours, theirs in pairs:
                    if ours in variants and theirs in variants:
                        one = self._compare(title, variants[ours], variants[theirs], measure)
                        one = replace(one, expected=ALIKE) if measure == ACCURACY else one
                        found.append((one, variants[ours]))
                        if not excuse(self.results, members):
                            compared.add(part)
        claim = self.claim(name, found, self.published.settings(*tables))
        absent = [part for part in parts if part not in compared]
        return replace(claim, missing=(*absent, *claim.missing))

    def factors(self) -> Iterator[tuple[Comparison, list[Result]]]:
        ablated = [cell for cell in self.results.of_study("ablations") if cell.variant in _ABLATED]
        for (benchmark, factor), cells in group(
            ablated, lambda cell: (cell.benchmark, ", ".join(cell.swept))
        ).items():
            if (levels := len({cell.condition for cell in cells})) > 1:
                flat = "it is flat by construction" if factor in _FLAT else ""
                one = Comparison(
                    self.results.benchmark_title(benchmark),
                    f"gain of the open-set loss vs range over {factor}",
                    auroc_by(""),
                    HIGHER,
                    _gain_less_range(cells),
                    depart(cells, auroc_by(cells[0].score)),
                    excused=flat or excuse(self.results, cells),
                    unfinished=unfinished_seeds(cells),
                    worst_of=levels * (levels - 1),
                )
                yield one, cells

    def ways(self) -> Iterator[tuple[Comparison, list[Result]]]:
        """Between benchmarks that differ in nothing else."""
        cells = [
            cell
            for cell in self.results.of_study("few_shot")
            if (cell.variant, cell.settings["shots"]) == ("peeler", 1)
        ]
        for members in group(
            cells, lambda cell: str(sorted((cell.settings | {"ways": 0}).items()))
        ).values():
            by_ways = group(members, lambda cell: cell.settings["ways"])
            if by_ways.keys() >= {5, 10}:
                ten, five = by_ways[10], by_ways[5]
                title = self.results.dataset_title(ten[0].settings["dataset"])
                subject = f"{self._title(ten[0])} vs {self._title(five[0])}"
                for measure, expected in ((auroc_by(""), HIGHER), (ACCURACY, LOWER)):
                    one = self._compare(title, ten, five, measure, subject)
                    yield replace(one, expected=expected), members

    def discovery(self) -> Claim:
        measure = Measure("misclassified_frames", "Misclassified frames", decimals=1)
        cells = [
            cell
            for cell in self.results.of_study("discovery")
            if cell.variant == "peeler" and self.results.published_row(cell.benchmark)
        ]
        comparisons = []
        for (benchmark, count), members in group(
            cells, lambda cell: (cell.benchmark, cell.settings["annotated"])
        ).items():
            ours, theirs = (
                self.published.value(5, "Avg.", f"{name}, {count} annotated", measure.metric)
                for name in ("Ours", "VODC")
            )
            if ours and theirs:
                means = (
                    by_category(finished(members), "misclassified")[AVERAGE].values
                    if by_seed(members, measure)
                    else ()
                )
                one = Comparison(
                    self.results.benchmark_title(benchmark),
                    f"PEELER vs VODC as quoted, {count} annotated",
                    measure,
                    LOWER,
                    [mean - float(theirs) for mean in means],
                    depart(members),
                    float(ours) - float(theirs),
                    unfinished=unfinished_seeds(members),
                )
                comparisons.append(one)
        return Claim("P6", comparisons, notes=tuple(threshold_notes(cells)))


def peeler_claims(results: Results, published: Published) -> list[Claim]:
    claims, own = _Claims(results, published), auroc_by("")
    baselines, few_shot_baselines = claims.against(_BASELINES), claims.against(_FEW_SHOT_BASELINES)
    return [
        claims.between("P1", {"large_scale": [own, ACCURACY]}, (2,), baselines),
        claims.between(
            "P2", {"large_scale": [own], "few_shot": [own, _BY_DISTANCE]}, (2, 3, 4), _ADDITIONS
        ),
        claims.between("P3", {"few_shot": [own]}, (3,), few_shot_baselines),
        claims.claim("P4", claims.factors(), ["5-way 1-shot"]),
        claims.claim("P5", claims.ways(), ["5-way 1-shot", "10-way 1-shot"]),
        claims.discovery(),
    ]
