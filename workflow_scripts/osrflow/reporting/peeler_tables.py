"""Tables 1 to 4 of Liu et al. 2020."""

from dataclasses import replace

from osrflow.reporting.exhibit import Entry, Exhibit, Table, summarise, why_not_run
from osrflow.reporting.published import Published
from osrflow.reporting.results import (
    ACCURACY,
    Measure,
    Result,
    Results,
    by_benchmark,
    by_series,
    finished,
    group,
)

STUDIES = ("large_scale", "few_shot", "ablations", "discovery")

_PUBLISHED_NAMES = {
    "softmax": ["Softmax"],
    "openmax": ["OpenMax"],
    "g_openmax": ["G-OpenMax"],
    "counterfactual": ["Counter"],
    "confidence": ["Confidence"],
    "gaussian_openmax": ["GaussianE + OpenMax"],
    "gaussian_counterfactual": ["GaussianE + Counterfactual"],
    "basic": ["Our basic"],
    "open_loss": ["Our basic + OpLoss", "Proto+Entropy"],
    "gaussian": ["Our basic + GaussianE"],
    "peeler": ["Our basic + GaussianE + OpLoss"],
}
_TABLE_4_WAYS = 10
_QUOTED_ROW = "ConvNet on CIFAR10"  # its baselines were trained another way, and are no targets


def auroc_by(score: str) -> Measure:
    return Measure("auroc", "AUROC (%) ↑", score, percent=True, decimals=2)


def printed_value(results: Results, published: Published, cell: Result, metric: str) -> str | None:
    if cell.swept.keys() - {"protocol"}:
        return None  # the paper has no value for a swept setting
    setting, rows = results.published_row(cell.benchmark), _PUBLISHED_NAMES.get(cell.variant, [])
    found = (published.value(number, setting, row, metric) for number in (2, 3, 4) for row in rows)
    return next(filter(None, found), None)


def paradigms_table(results: Results) -> Exhibit:
    def images_per_class(task: str) -> str:
        cells = [
            cell
            for cell in finished(results.all)
            if cell.study in STUDIES and cell.settings["task"] == task
        ]
        if task == "few_shot":
            counts = [cell.settings["shots"] for cell in cells]
        else:
            counts = [count for cell in cells for count in cell.record["training_images"]]
        return (
            "–".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
            if counts
            else "not run"
        )

    many, few = images_per_class("classes"), images_per_class("few_shot")
    rows = [
        ("Closed-set", "Large", many, "No"),
        ("Few-shot", "Small", few, "No"),
        ("Open-set", "Large", many, "Yes"),
        ("Few-shot open-set", "Small", few, "Yes"),
    ]
    header = ["Task", "Samples a class", "Samples a class here", "Unseen classes in testing"]
    return Exhibit(
        "peeler-table-1", "peeler-table-1", Table(header, [list(map(Entry, row)) for row in rows])
    )


def _second_score(cell: Result) -> tuple[str, str] | None:
    """The score that is shown beside a row's own, and its name."""
    if cell.score == "openmax" and cell.settings["task"] == "classes":
        return "openmax_bendale", "Bendale's"
    if cell.settings["task"] == "few_shot" and cell.score in ("max_softmax", "min_softmax"):
        return "max_logit", "distance"
    return None


def _entry(
    seeds: list[Result], measure: Measure, published: str | None = None, detail: str = ""
) -> Entry:
    margin = summarise(seeds, replace(measure, metric=f"{measure.metric}_margin")).mean
    entry = summarise(seeds, measure, published)
    details = [entry.detail, detail, "" if margin is None else f"episodes ± {margin:.2f}"]
    return replace(entry, detail=", ".join(filter(None, details)))


def _row_entries(seeds: list[Result], printed: dict[str, str | None]) -> list[Entry]:
    if not seeds:
        return [Entry("–")] * 3
    second = _second_score(seeds[0])
    return [
        _entry(seeds, ACCURACY, printed["accuracy"]),
        _entry(seeds, auroc_by(seeds[0].score), printed["auroc"]),
        _entry(seeds, auroc_by(second[0]), detail=second[1]) if second else Entry("–"),
    ]


def _large_scale_distances(results: Results, cells: list[Result]) -> dict[str, Table]:
    """Folded away, since they only rank the features' lengths."""
    with_prototypes = [cell for cell in finished(cells) if cell.settings["method"] == "peeler"]
    measure = auroc_by("max_logit")
    rows = [
        [
            Entry(results.benchmark_title(benchmark)),
            Entry(results.series_title(*series)),
            summarise(seeds, measure),
        ]
        for benchmark, members in by_benchmark(with_prototypes).items()
        for series, seeds in by_series(members).items()
    ]
    table = Table(["Benchmark", "Model", measure.title], rows, 2)
    return {"By distance, which counts in no claim": table} if rows else {}


def comparison_table(results: Results, published: Published, number: int) -> Exhibit:
    """Table 2, 3 or 4. Conditions, such as the two protocols, stand side by side."""
    study, name = "large_scale" if number == 2 else "few_shot", f"peeler-table-{number}"
    planned = results.of_study(study)
    cells = [
        cell
        for cell in planned
        if number == 2 or (cell.settings["ways"] == _TABLE_4_WAYS) == (number == 4)
    ]
    exhibit = Exhibit(
        name,
        name,
        published=published.table(number, turned=True),
        notes=why_not_run(study, cells or planned),
    )
    if not cells:
        missing = [f"Not run: add a benchmark with that many ways to the study {study}."]
        return replace(exhibit, notes=missing) if planned else exhibit
    conditions, rows = list(group(cells, lambda cell: cell.condition)), []
    for benchmark, members in by_benchmark(cells).items():
        title = results.benchmark_title(benchmark)
        for variant, seeds in group(members, lambda cell: cell.variant).items():
            printed = {
                metric: printed_value(results, published, seeds[0], metric)
                for metric in ("accuracy", "auroc")
            }
            row = [Entry(title), Entry(results.series_title(variant))]
            for condition in conditions:
                row += _row_entries(
                    [cell for cell in seeds if cell.condition == condition], printed
                )
            if (
                results.published_row(benchmark) == _QUOTED_ROW
                and seeds[0].settings["method"] != "peeler"
            ):
                row = [replace(entry, matched=None) for entry in row]
            rows.append(row)
    columns = [ACCURACY.title, "AUROC (%) ↑", "AUROC (%), second score ↑"]
    header = [
        "Benchmark",
        "Model",
        *(": ".join(filter(None, (c, column))) for c in conditions for column in columns),
    ]
    more = _large_scale_distances(results, cells) if number == 2 else {}
    return replace(exhibit, table=Table(header, rows, 2), more=more)
