"""Figures 1 and 3 of Liu et al. 2020, and the sheet of generated images."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from osrflow import files, run_folder
from osrflow.reporting.exhibit import Exhibit, summarise, why_not_run
from osrflow.reporting.feature_plane import draw_plane
from osrflow.reporting.peeler_tables import auroc_by
from osrflow.reporting.plotting import add_legend, new_figure, show_image, variant_style
from osrflow.reporting.results import Result, Results, by_benchmark, depart, finished, group

_QUERIES_SHOWN = 4
_CLASSES_SHOWN = 10
_ABLATIONS = {
    "unseen_classes": "(a) Unseen classes in training",
    "test_unseen_classes": "(b) Unseen classes in testing",
    "test_open_queries": "(c) Open queries a class in testing",
}

Example = dict[str, np.ndarray]


def _example(cell: Result) -> Example:
    with np.load(cell.folder("features") / files.EPISODES) as stored:
        return {
            name.removeprefix("example_"): stored[name]
            for name in stored
            if name.startswith("example_")
        }


def _episode_exhibit(
    results: Results, name: str, needs: str, draw: Callable[[Example], Figure]
) -> Exhibit:
    """Drawn from full PEELER's first test episode, or another run's that has what it needs."""
    cells = results.of_study("few_shot")
    for cell in sorted(finished(cells), key=lambda cell: cell.variant != "peeler"):
        if needs in (example := _example(cell)) and len(example[needs]) >= 3:
            run = f"{results.series_title(cell.variant, cell.condition)}, seed {cell.seed}"
            return Exhibit(
                name,
                name,
                figure=draw(example),
                subject=f"{results.benchmark_title(cell.benchmark)} ({run})",
                departs=depart([cell]),
            )
    missing = [
        "Not run: this needs a few_shot run with gaussian, 3 or more ways and protocol text."
    ]
    return Exhibit(name, name, notes=why_not_run("few_shot", cells) or missing)


def episode_figure(results: Results) -> Exhibit:
    return _episode_exhibit(results, "peeler-figure-1", "support_images", _episode)


def plane_figure(results: Results) -> Exhibit:
    return _episode_exhibit(results, "peeler-figure-2", "precisions", draw_plane)


def _sheet(rows: list[np.ndarray]) -> np.ndarray:
    """Rows of images (N, side, side, 3) as one picture with white gaps."""
    side, width = rows[0].shape[1], max(map(len, rows))
    pitch = side + max(1, side // 16)
    sheet = np.full((len(rows) * pitch, width * pitch, 3), 255, np.uint8)
    for y, row in enumerate(rows):
        for x, image in enumerate(row):
            sheet[y * pitch : y * pitch + side, x * pitch : x * pitch + side] = image
    return sheet


def _episode(example: Example) -> Figure:
    seen = list(example["support_classes"])
    unseen = [name for name in dict.fromkeys(example["query_classes"]) if name not in seen]
    seen, unseen = seen[:_CLASSES_SHOWN], unseen[:_CLASSES_SHOWN]

    def queries(names: list[str]) -> list[np.ndarray]:
        return [
            example["query_images"][example["query_classes"] == name][:_QUERIES_SHOWN]
            for name in names
        ]

    panels = [
        ("Support", seen, list(example["support_images"][: len(seen), :_QUERIES_SHOWN])),
        ("Seen queries", seen, queries(seen)),
        ("Unseen queries", unseen, queries(unseen)),
    ]
    figure = new_figure(7.4, 0.4 + 0.55 * len(seen))
    grid = figure.subplots(1, 3, width_ratios=[len(rows[0]) for *_, rows in panels])
    for axes, (title, names, rows) in zip(grid, panels, strict=True):
        axes.imshow(_sheet(rows), extent=(0, len(rows[0]), len(rows), 0), interpolation="nearest")
        axes.set(title=title, xticks=[], frame_on=False, anchor="N")
        axes.set_yticks(np.arange(len(names)) + 0.5, names)
        axes.tick_params(length=0)
    return figure


def generated_sheet(results: Results) -> Exhibit:
    name, sheets, sources = "peeler-generated", {}, []
    for cell in finished(results.all):
        title = f"{results.benchmark_title(cell.benchmark)}: {results.series_title(cell.variant)}"
        if title in sheets:
            continue
        if samples := run_folder.samples(cell.folder("run")):
            sheets[title] = np.load(samples)
        elif "generator" in cell.folders and cell.settings["task"] == "few_shot":
            with np.load(cell.folder("features") / files.EPISODES) as stored:
                sheets[title] = stored["samples"][:, :16]
        if title in sheets:
            sources.append(cell)
    if not sheets:
        note = "Not run: add g_openmax, counterfactual or confidence to the study large_scale."
        return Exhibit(name, name, notes=[note])
    heights = [len(rows) for rows in sheets.values()]
    figure = new_figure(8, sum(0.5 * height + 0.32 for height in heights))
    grid = figure.subplots(len(sheets), squeeze=False, height_ratios=heights)
    for axes, (title, rows) in zip(grid.flat, sheets.items(), strict=True):
        show_image(axes, _sheet(list(rows)), title)
    return Exhibit(name, name, figure=figure, departs=depart(sources))


def ablation_figure(results: Results) -> Exhibit:
    cells, name = results.of_study("ablations"), "peeler-figure-3"
    benchmarks = by_benchmark(finished(cells))
    if not benchmarks:
        return Exhibit(name, name, notes=why_not_run("ablations", cells))
    variants = list(group(finished(cells), lambda cell: cell.variant))
    figure = new_figure(9, 2.9 * len(benchmarks))
    grid = figure.subplots(len(benchmarks), 3, squeeze=False, sharey="row")
    for row, (benchmark, members) in zip(grid, benchmarks.items(), strict=True):
        row[0].set_ylabel("AUROC (%)")
        row[1].set_title(results.benchmark_title(benchmark))
        for axes, (setting, label) in zip(row, _ABLATIONS.items(), strict=True):
            swept = [cell for cell in members if list(cell.swept) == [setting]]
            for by_distance in (False, True):
                for variant in variants:
                    points = group((cell for cell in swept if cell.variant == variant), _place)
                    entries = [
                        summarise(seeds, auroc_by("max_logit" if by_distance else seeds[0].score))
                        for seeds in points.values()
                    ]
                    means, spreads = (
                        [entry.mean for entry in entries],
                        [entry.sd or 0 for entry in entries],
                    )
                    axes.errorbar(
                        list(points),
                        means,
                        spreads,
                        linestyle=":" if by_distance else "-",
                        **variant_style(results, variant),
                    )
            axes.set(xlabel=label, xticks=list(group(swept, _place)))
            axes.grid(alpha=0.25)
    labels = [
        results.series_title(variant, score)
        for score in ("posterior", "distance")
        for variant in variants
    ]
    add_legend(figure, grid[0, 0], labels)
    notes = why_not_run("ablations", cells)
    return Exhibit(name, name, figure=figure, notes=notes, departs=depart(cells))


def _place(cell: Result) -> float:
    ((setting, value),) = cell.swept.items()
    return value / cell.settings["test_unseen_classes"] if setting == "test_open_queries" else value
