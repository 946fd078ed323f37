"""The comparisons behind the claims of Liu et al. 2020."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace

from osrflow.reporting.comparisons import ALIKE, HIGHER, LOWER, Comparison, paired
from osrflow.reporting.discovery_table import by_category
from osrflow.reporting.exhibit import by_seed
from osrflow.reporting.peeler_tables import auroc_by, printed_value
from osrflow.reporting.published import Published
from osrflow.reporting.results import ACCURACY, Measure, Result, Results, finished, group

_BASELINES = ("softmax", "openmax", "g_openmax", "counterfactual", "confidence")
_BY_DISTANCE = replace(auroc_by("max_logit"), title="AUROC (%), by distance")
_FLAT = ("test_unseen_classes", "test_open_queries")


@dataclass(frozen=True)
class _Claims:
    results: Results
    published: Published

    def _groups(self, *studies: str) -> Iterator[tuple[str, dict[str, list[Result]]]]:
        """Each benchmark and condition's title, and its cells by variant."""
        for study in studies:
            for (benchmark, condition), cells in group(
                self.results.of_study(study), lambda cell: (cell.benchmark, cell.condition)
            ).items():
                title = ", ".join(
                    filter(None, (self.results.benchmark_title(benchmark), condition))
                )
                yield title, group(cells, lambda cell: cell.variant)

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
        if measure.metric == "auroc":
            mine = replace(measure, score=measure.score or ours[0].score)
            shared = measure.score and theirs[0].settings["method"] == "peeler"
            other = measure if shared else replace(measure, score=theirs[0].score)
        first, second = (
            printed_value(self.results, self.published, cells[0], measure.metric)
            for cells in (ours, theirs)
        )
        return Comparison(
            title,
            subject
            or " vs ".join(self.results.series_title(cells[0].variant) for cells in (ours, theirs)),
            measure,
            HIGHER,
            paired(ours, theirs, mine, other),
            float(first) - float(second) if first and second and not measure.score else None,
        )

    def between(
        self, studies: tuple[str, ...], pairs: list[tuple[str, str]], measures: list[Measure]
    ) -> Iterator[Comparison]:
        for title, variants in self._groups(*studies):
            for measure in measures:
                for ours, theirs in pairs:
                    if ours in variants and theirs in variants:
                        one = self._compare(title, variants[ours], variants[theirs], measure)
                        yield replace(one, expected=ALIKE) if measure == ACCURACY else one

    def factors(self) -> Iterator[Comparison]:
        """For each seed: the open-set loss's mean gain, less the range that the factor causes."""
        for (benchmark, factor), cells in group(
            self.results.of_study("ablations"), lambda cell: (cell.benchmark, ", ".join(cell.swept))
        ).items():
            measure, differences = auroc_by(cells[0].score), []
            for seed in group(cells, lambda cell: cell.seed).values():
                values = {
                    variant: [cell.value(measure) or 0 for cell in members]
                    for variant, members in group(seed, lambda cell: cell.variant).items()
                }
                if seed == finished(seed) and values.keys() >= {"peeler", "gaussian"}:
                    gain = statistics.fmean(values["peeler"]) - statistics.fmean(values["gaussian"])
                    differences.append(gain - (max(values["peeler"]) - min(values["peeler"])))
            subject = f"gain of the open-set loss vs range over {factor}"
            excused = "it is flat by construction" if factor in _FLAT else ""
            yield Comparison(
                self.results.benchmark_title(benchmark),
                subject,
                measure,
                HIGHER,
                differences,
                excused=excused,
            )

    def ways(self) -> Iterator[Comparison]:
        cells = [
            cell
            for cell in self.results.of_study("few_shot")
            if (cell.variant, cell.settings["shots"]) == ("peeler", 1)
        ]
        for (dataset, condition), members in group(
            cells, lambda cell: (cell.settings["dataset"], cell.condition)
        ).items():
            by_ways = group(members, lambda cell: cell.settings["ways"])
            if by_ways.keys() >= {5, 10}:
                title = ", ".join(filter(None, (self.results.dataset_title(dataset), condition)))
                for measure, expected in ((auroc_by(""), HIGHER), (ACCURACY, LOWER)):
                    yield replace(
                        self._compare(title, by_ways[10], by_ways[5], measure, "10-way vs 5-way"),
                        expected=expected,
                    )

    def discovery(self) -> Iterator[Comparison]:
        measure = Measure("misclassified_frames", "Misclassified frames", decimals=1)
        cells = [
            cell
            for cell in self.results.of_study("discovery")
            if cell.variant == "peeler" and self.results.published_row(cell.benchmark)
        ]
        for (benchmark, count), members in group(
            cells, lambda cell: (cell.benchmark, cell.settings["annotated"])
        ).items():
            ours, theirs = (
                self.published.value(5, "Avg.", f"{name}, {count} annotated", measure.metric)
                for name in ("Ours", "VODC")
            )
            if ours and theirs:
                means = (
                    by_category(finished(members), "misclassified")["Average"].values
                    if by_seed(members, measure)
                    else ()
                )
                yield Comparison(
                    self.results.benchmark_title(benchmark),
                    f"PEELER vs VODC as quoted, {count} annotated",
                    measure,
                    LOWER,
                    [mean - float(theirs) for mean in means],
                    float(ours) - float(theirs),
                )


def peeler_claims(results: Results, published: Published) -> dict[str, list[Comparison]]:
    claims, own = _Claims(results, published), auroc_by("")
    additions = [
        ("gaussian", "basic"),
        ("open_loss", "basic"),
        ("peeler", "gaussian"),
        ("peeler", "open_loss"),
    ]
    found = {
        "P1": claims.between(
            ("large_scale",),
            [("peeler", name) for name in _BASELINES],
            [own, _BY_DISTANCE, ACCURACY],
        ),
        "P2": claims.between(("large_scale", "few_shot"), additions, [own, _BY_DISTANCE]),
        "P3": claims.between(
            ("few_shot",),
            [("peeler", "gaussian_openmax"), ("peeler", "gaussian_counterfactual")],
            [own],
        ),
        "P4": claims.factors(),
        "P5": claims.ways(),
        "P6": claims.discovery(),
    }
    return {name: list(comparisons) for name, comparisons in found.items()}
