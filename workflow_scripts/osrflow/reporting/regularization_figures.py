"""Figures 1 to 5 of Rabin et al. 2024."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from osrflow import files
from osrflow.reporting.exhibit import NO_PICTURES, Exhibit, why_not_run
from osrflow.reporting.plotting import (
    KNOWN_COLOUR,
    UNKNOWN_COLOUR,
    add_legend,
    new_figure,
    show_image,
    variant_style,
)
from osrflow.reporting.results import (
    ACCURACY,
    AUROC,
    OVERLAP,
    Result,
    Results,
    by_benchmark,
    by_series,
    depart,
    finished,
)

Draw = Callable[[Results, list[Result]], Figure]

_PLOTTED = {2: [OVERLAP], 3: [ACCURACY, AUROC], 4: [ACCURACY, AUROC]}  # the others show images


def figures(results: Results) -> dict[int, Exhibit]:
    """Each figure is drawn on the paper's benchmark for it, or else on a stand-in."""
    cells = results.of_study("regularizers")
    planned, ready = by_benchmark(cells), list(by_benchmark(finished(cells)))
    by_row = {results.published_row(benchmark): benchmark for benchmark in planned}

    def on_data_of(row: str) -> list[str]:
        return [by_row[row]] if by_row.get(row) in ready else []

    third = (on_data_of("CI 10+") or ready)[:1]
    fourth = (
        [by_row["TIN 100-100"]]
        if "TIN 100-100" in by_row
        else [b for b in ready if b not in third][:1]
    )
    chosen: dict[int, tuple[Draw, list[str]]] = {
        1: (_mixing, (on_data_of("TIN 100-100") or ready)[:1]),
        2: (_overlaps, third),
        3: (_accuracy_against_auroc, third),
        4: (_accuracy_against_auroc, fourth),
        5: (_similar_classes, on_data_of("FGVCA 35-35") or ready),
    }
    exhibits = {}
    for number, (draw, benchmarks) in chosen.items():
        name = f"regularization-figure-{number}"
        members = [cell for benchmark in benchmarks for cell in planned[benchmark]]
        subject = "; ".join(map(results.benchmark_title, benchmarks))
        drawn = finished(members)
        if number not in _PLOTTED:
            drawn = [cell for cell in drawn if "illustrations" in cell.folders]
        if drawn:
            departs = depart(drawn, *_PLOTTED.get(number, []))
            exhibits[number] = Exhibit(
                name, name, figure=draw(results, drawn), subject=subject, departs=departs
            )
        elif finished(members):
            exhibits[number] = Exhibit(name, name, subject=subject, notes=[NO_PICTURES])
        else:
            notes = why_not_run("regularizers", members or cells)
            if len(planned) == 1 and number == 4 and not members:
                notes = ["Not run: this figure needs a second benchmark in the study regularizers."]
            exhibits[number] = Exhibit(name, name, subject=subject, notes=notes)
    return exhibits


def _illustrations(cells: list[Result]) -> list[tuple[Result, dict[str, np.ndarray]]]:
    return [
        (cell, dict(np.load(cell.folder("illustrations") / files.ILLUSTRATIONS))) for cell in cells
    ]


def _mixing(results: Results, cells: list[Result]) -> Figure:
    _, stored = _illustrations(cells)[0]
    (first, second), (mixup, cutmix) = stored["mixing_classes"], stored["mixing_shares"]
    titles = [
        f"(a) A: {first}",
        f"(b) B: {second}",
        f"(c) Mixup, {mixup:.0%} B",
        f"(d) CutMix, {cutmix:.0%} B",
    ]
    figure = new_figure(6.4, 1.85)
    for axes, image, title in zip(
        figure.subplots(1, 4), stored["mixing_images"], titles, strict=True
    ):
        show_image(axes, image, title)
    return figure


def _overlaps(results: Results, cells: list[Result]) -> Figure:
    found = [(pair, cell) for cell in cells for pair in cell.summary["histograms"]]
    found.sort(key=lambda item: item[0]["overlap"])
    figure = new_figure(7.2, 2.9)
    panels = zip(
        figure.subplots(1, 2), (found[0], found[-1]), ("(a) Lowest", "(b) Highest"), strict=True
    )
    for axes, (pair, cell), label in panels:
        for side, colour in (("known", KNOWN_COLOUR), ("unknown", UNKNOWN_COLOUR)):
            density = np.array(pair[side]) / pair["width"]
            axes.bar(
                pair["left_edges"], density, pair["width"], align="edge", color=colour, alpha=0.6
            )
        run = f"{results.series_title(cell.variant, cell.condition)}, seed {cell.seed}"
        axes.set_title(f"{label} overlap, {pair['overlap']:.2f}\nclass {pair['class']}; {run}")
        axes.set(xlabel="Distance to the class's prototype", ylabel="Density")
    add_legend(figure, axes, ["This class", "Unknown"])
    return figure


def _accuracy_against_auroc(results: Results, cells: list[Result]) -> Figure:
    figure, series = new_figure(6, 3.4), by_series(cells)
    axes = figure.subplots()
    for (variant, _), seeds in series.items():
        points = np.array([(cell.value(ACCURACY), cell.value(AUROC)) for cell in seeds])
        axes.plot(*points.T, linestyle="none", alpha=0.85, **variant_style(results, variant))
    axes.set(xlabel="Closed-set accuracy (%)", ylabel="AUROC")
    axes.grid(alpha=0.25)
    add_legend(figure, axes, [results.series_title(*key) for key in series])
    return figure


def _similar_classes(results: Results, cells: list[Result]) -> Figure:
    found = _illustrations(cells)
    figure = new_figure(7.6, 1.95 * len(found))
    for row, (cell, stored) in zip(
        figure.subfigures(len(found), squeeze=False).flat, found, strict=True
    ):
        run = f"{results.series_title(cell.variant, cell.condition)}, seed {cell.seed}"
        row.suptitle(f"{results.benchmark_title(cell.benchmark)} ({run})", fontweight="bold")
        panels = row.subfigures(1, len(stored["pair_cosines"]), squeeze=False, wspace=0.08).flat
        for pair, panel in enumerate(panels):
            panel.supxlabel(f"cosine {stored['pair_cosines'][pair]:.2f}", fontsize=9)
            for side, axes in enumerate(panel.subplots(1, 2)):
                title = f"{('known', 'unknown')[side]}\n{stored['pair_classes'][pair, side]}"
                show_image(axes, stored["pair_images"][pair, side], title)
    return figure
