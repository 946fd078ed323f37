"""A table of every study, and a curve for each sweep. These need no paper."""

from matplotlib.figure import Figure

from osrflow.reporting.comparisons import difference_entry, paired
from osrflow.reporting.exhibit import Entry, Exhibit, Table, slug, summarise, why_not_run
from osrflow.reporting.plotting import add_legend, new_figure, variant_style
from osrflow.reporting.results import (
    ACCURACY,
    BALANCED_ACCURACY,
    OVERLAP,
    VAL_ACCURACY,
    Measure,
    Result,
    Results,
    by_benchmark,
    by_series,
    depart,
    finished,
    group,
)

_LOG_AXIS_RATIO = 50
_MISCLASSIFIED = Measure("misclassified_frames", "Misclassified frames a video ↓", decimals=2)
# These settings move none of the usual measures, so a sweep of one shows what it does move.
_MOVED_BY = {
    "neighbours": [Measure("auroc", "AUROC, knn ↑", "knn")],
    "openmax_tail": [Measure("auroc", "AUROC, openmax ↑", "openmax")],
    "overlap_bins": [OVERLAP],
    "overlap_distance": [OVERLAP],
    "keep_known": [
        Measure("caught", "Unknown images caught, prototype (%) ↑", "prototype", "test", True, 1),
        Measure("kept", "Known images kept, prototype (%)", "prototype", "test", True, 1),
    ],
}


def _moved_by_sweeps(cells: list[Result]) -> list[Measure]:
    swept = dict.fromkeys(setting for cell in cells for setting in cell.swept)
    return [measure for setting in swept for measure in _MOVED_BY.get(setting, [])]


def _measures(cells: list[Result]) -> list[Measure]:
    """The scores that the study's recipes name. The grids have all others."""
    own = (cell.score for cell in cells)
    scores = dict.fromkeys(
        ["prototype", *own, "max_logit", *(s for cell in cells for s in cell.settings["scores"])]
    )
    aurocs = [Measure("auroc", f"AUROC, {score} ↑", score) for score in scores]
    uneven = any(cell.settings["sampling"] == "even" for cell in cells)
    offered = [
        VAL_ACCURACY,
        BALANCED_ACCURACY if uneven else ACCURACY,
        OVERLAP,
        *aurocs,
        _MISCLASSIFIED,
        *_moved_by_sweeps(cells),
    ]
    return [
        measure
        for measure in dict.fromkeys(offered)
        if any(cell.value(measure) is not None for cell in cells)
    ]


def study_exhibits(results: Results) -> list[Exhibit]:
    exhibits = []
    for position, (study, title) in enumerate(results.settings["studies"].items(), 1):
        cells = [cell for cell in results.all if cell.study == study]
        name = f"study-{position}-{slug(study, unique=False)}"
        notes = [*why_not_run(study, cells), *results.settings["shown_once"].get(study, [])]
        exhibits.append(Exhibit(name, "study", _table(results, cells), subject=title, notes=notes))
        if (baseline := results.settings["baselines"][study]) and (
            table := _differences(results, cells, baseline)
        ).rows:
            subject = f"{title}, against {results.series_title(baseline)}"
            exhibits.append(Exhibit(f"{name}-differences", "differences", table, subject=subject))
        for settings, swept in group(finished(cells), lambda cell: tuple(cell.swept)).items():
            if len({cell.condition for cell in swept}) > 1:
                figure, subject = _sweep(results, swept), f"{title}: {', '.join(settings)}"
                exhibits.append(
                    Exhibit(
                        "-".join([name, *settings]),
                        "sweep",
                        figure=figure,
                        subject=subject,
                        departs=depart(swept, *_measures(swept)),
                    )
                )
    return exhibits


def _table(results: Results, cells: list[Result]) -> Table:
    measures = _measures(cells)
    rows = [
        [
            Entry(results.benchmark_title(benchmark)),
            Entry(results.series_title(*series)),
            *(summarise(seeds, measure) for measure in measures),
        ]
        for benchmark, members in by_benchmark(cells).items()
        for series, seeds in by_series(members).items()
    ]
    return Table(["Benchmark", "Recipe", *(measure.title for measure in measures)], rows, 2)


def _differences(results: Results, cells: list[Result], baseline: str) -> Table:
    measures, rows = _measures(cells), []
    for benchmark, members in by_benchmark(cells).items():
        series = by_series(members)
        for (variant, condition), seeds in series.items():
            if variant != baseline and (theirs := series.get((baseline, condition))):
                labels = [
                    results.benchmark_title(benchmark),
                    results.series_title(variant, condition),
                ]
                rows.append(
                    [
                        *map(Entry, labels),
                        *(
                            difference_entry(
                                paired(seeds, theirs, m), m.decimals, depart(seeds + theirs, m)
                            )
                            for m in measures
                        ),
                    ]
                )
    return Table(["Benchmark", "Recipe", *(measure.title for measure in measures)], rows, 2)


def _sweep(results: Results, cells: list[Result]) -> Figure:
    benchmarks = by_benchmark(cells)
    offered, moved = _measures(cells), _moved_by_sweeps(cells)
    usual = [measure for measure in offered if measure != OVERLAP]
    measures = [measure for measure in dict.fromkeys(moved + usual) if measure in offered][:3]
    swept = {cell.condition: list(cell.swept.values()) for cell in cells}
    numeric = all(len(values) == 1 and type(values[0]) in (int, float) for values in swept.values())
    places = {
        condition: values[0] if numeric else place
        for place, (condition, values) in enumerate(swept.items())
    }
    labels = [f"{values[0]:g}" for values in swept.values()] if numeric else list(swept)
    variants = list(group(cells, lambda cell: cell.variant))
    figure = new_figure(8.4, 2.7 * len(benchmarks))
    grid = figure.subplots(len(benchmarks), len(measures), squeeze=False)
    for row, (benchmark, members) in zip(grid, benchmarks.items(), strict=True):
        series = by_series(members)
        for axes, measure in zip(row, measures, strict=True):
            for variant in variants:
                entries = {
                    place: summarise(series.get((variant, c), []), measure)
                    for c, place in places.items()
                }
                shown = sorted(place for place, entry in entries.items() if entry.values)
                means, spreads = (
                    [entries[p].mean for p in shown],
                    [entries[p].sd or 0 for p in shown],
                )
                axes.errorbar(
                    shown,
                    means,
                    spreads,
                    linestyle="-" if numeric else "none",
                    **variant_style(results, variant),
                )
            if numeric and 0 < min(places.values()) * _LOG_AXIS_RATIO < max(places.values()):
                axes.set_xscale("log")
                axes.minorticks_off()
            axes.set_xticks(list(places.values()), labels, rotation=30, ha="right")
            axes.set(
                title=results.benchmark_title(benchmark),
                xlabel=", ".join(cells[0].swept),
                ylabel=measure.title,
            )
            axes.margins(x=0.15)
    add_legend(figure, grid[0, 0], [results.series_title(variant) for variant in variants])
    return figure
