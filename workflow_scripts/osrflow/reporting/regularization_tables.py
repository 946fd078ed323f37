"""Tables 1 to 11 of Rabin et al. 2024, and their search for the weight decay."""

from dataclasses import replace

from osrflow.reporting.exhibit import Entry, Exhibit, Table, summarise, why_not_run
from osrflow.reporting.published import Published
from osrflow.reporting.results import (
    ACCURACY,
    AUROC,
    OVERLAP,
    VAL_ACCURACY,
    Measure,
    Result,
    Results,
    by_benchmark,
    by_series,
    depart,
    finished,
)

STUDIES = Results.first_paper_studies

ONE_MEASURE = {
    2: ACCURACY,
    3: OVERLAP,
    4: AUROC,
    8: Measure("prototype_cosine", "Cosine between prototypes ↓", "prototype"),
    9: Measure("closed_cosine", "Cosine to own prototype ↑", "prototype"),
    10: Measure("open_cosine", "Cosine of unknowns ↓", "prototype"),
    11: Measure("ssw", "SSW", decimals=0),
}
_ONE_STUDY = {5: "stacked", 6: "adam", 7: "depth"}
PUBLISHED_SERIES = {
    ("base", ""): "Base",
    ("l2", ""): "L2",
    ("ls", ""): "LS",
    ("mu", ""): "MU",
    ("cm", ""): "CM",
    ("cm_l2", ""): "CM + L2",
    ("cm_l2_ls", ""): "CM + L2 + LS",
    ("base", "resnet18"): "Baseline ResNet18",
    ("base", "resnet101"): "Baseline ResNet101",
}


def benchmarks_table(results: Results) -> Exhibit:
    cells = [cell for study in STUDIES for cell in results.of_study(study)]
    rows = [
        [
            Entry(results.benchmark_title(benchmark)),
            *_describe_benchmark(results, finished(members)),
        ]
        for benchmark, members in by_benchmark(cells).items()
    ]
    header = [
        "Benchmark",
        "Closed set",
        "Open set",
        "Training",
        "Validation",
        "Known test",
        "Unknown test",
    ]
    name = "regularization-table-1"
    return Exhibit(name, name, Table(header, rows), notes=why_not_run("regularizers", cells))


def _describe_benchmark(results: Results, cells: list[Result]) -> list[Entry]:
    if not cells:
        return [Entry("not run")] * 6

    def classes(cell: Result, side: str) -> str:
        dataset = (side == "unknown" and cell.settings["unknown_dataset"]) or cell.settings[
            "dataset"
        ]
        return f"{len(cell.summary['classes'][side])} classes of {results.dataset_title(dataset)}"

    def image_range(subset: str) -> str:
        counts = [cell.summary["images"][subset] for cell in cells]
        return "–".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))

    sides = [
        " or ".join(dict.fromkeys(classes(cell, side) for cell in cells))
        for side in ("known", "unknown")
    ]
    return [
        Entry(text, departs=depart(cells))
        for text in (*sides, *map(image_range, ("train", "val", "known", "unknown")))
    ]


def results_table(results: Results, published: Published, number: int) -> Exhibit:
    study = _ONE_STUDY.get(number, "regularizers")
    cells, name = results.of_study(study), f"regularization-table-{number}"
    exhibit = Exhibit(
        name, name, published=published.table(number), notes=why_not_run(study, cells)
    )
    if not cells:
        return exhibit
    measures = [ONE_MEASURE[number]] if number in ONE_MEASURE else [ACCURACY, OVERLAP, AUROC]
    labels = ["Benchmark", "Metric"] if len(measures) > 1 else ["Benchmark"]
    columns, rows = list(by_series(cells)), []
    for benchmark, members in by_benchmark(cells).items():
        series, setting = by_series(members), results.published_row(benchmark)
        setting = f"{setting} Adam" if study == "adam" else setting
        for measure in measures:
            row = [Entry(results.benchmark_title(benchmark)), Entry(measure.title)][: len(labels)]
            for column in columns:
                printed = published.value(
                    number, setting, PUBLISHED_SERIES.get(column), measure.metric
                )
                row.append(summarise(series.get(column, []), measure, printed))
            rows.append(row)
    header = [*labels, *(results.series_title(*column) for column in columns)]
    return replace(exhibit, table=Table(header, rows, len(labels)))


def _weight_decay(cell: Result) -> float:
    decay = cell.settings["weight_decay"]
    return cell.settings["l2_constant"] / cell.summary["parameters"] if decay == "auto" else decay


def l2_search_table(results: Results) -> Exhibit:
    cells, name = results.of_study("l2_search"), "regularization-l2-search"
    rows, notes = [], why_not_run("l2_search", cells)
    for benchmark, members in by_benchmark(finished(cells)).items():
        title = results.benchmark_title(benchmark)
        scores: dict[str, dict[str, float]] = {}
        for series, seeds in by_series(members).items():
            decay = _weight_decay(seeds[0])
            product = decay * seeds[0].summary["parameters"]
            measured = [
                summarise(seeds, measure) for measure in (VAL_ACCURACY, ACCURACY, OVERLAP, AUROC)
            ]
            labels = [Entry(title), Entry(results.series_title(*series))]
            rows.append([*labels, Entry(f"{decay:.3g}"), Entry(f"{product:.5g}"), *measured])
            others = f", {series[1]}" if seeds[0].swept.keys() - {"weight_decay"} else ""
            choice = f"λ = {decay:.3g} (λN = {product:.5g}{others})"
            scores.setdefault(series[0], {})[choice] = round(measured[0].mean or 0, 9)
        for variant, choices in scores.items():
            best = [choice for choice, score in choices.items() if score == max(choices.values())]
            verdict = "chooses" if len(best) == 1 else "cannot choose between"
            if any(
                cell.waits_for
                for cell in cells
                if (cell.benchmark, cell.variant) == (benchmark, variant)
            ):
                continue  # a choice among some of the values would mislead
            subject = f"For {results.series_title(variant)} on {title}"
            notes.append(f"{subject}, validation accuracy {verdict} {' and '.join(best)}.")
    header = [
        "Benchmark",
        "Recipe",
        "λ",
        "λN (paper: 1100)",
        VAL_ACCURACY.title,
        ACCURACY.title,
        OVERLAP.title,
        AUROC.title,
    ]
    return Exhibit(name, name, Table(header, rows, 2) if rows else None, notes=notes)
