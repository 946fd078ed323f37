"""Every score on every model of fixed classes: tables, curves and histograms."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from osrflow import files
from osrflow.metrics.recognition import curves
from osrflow.reporting.exhibit import NO_PICTURES, Entry, Exhibit, Table, slug, summarise
from osrflow.reporting.plotting import (
    KNOWN_COLOUR,
    UNKNOWN_COLOUR,
    new_figure,
    series_styles,
    show_image,
)
from osrflow.reporting.results import (
    AUROC,
    Measure,
    Result,
    Results,
    by_series,
    finished,
    group,
)

Rows = dict[str, list[Result]]  # by the title of a series

_MORE_METRICS = {
    "aupr_unknown": "AUPR, unknown images as positive ↑",
    "aupr_known": "AUPR, known images as positive ↑",
    "fpr95": "FPR95 ↓",
    "oscr": "OSCR ↑",
}
_NORMS = [Measure(f"{side}_norm", f"Norm, {side}", decimals=2) for side in ("known", "unknown")]
_CURVE_POINTS, _BINS, _MOST_DRAWN = 200, 40, 10


def _grid(rows: Rows, metric: str, extra: list[Measure]) -> Table:
    scores = list(
        dict.fromkeys(
            s
            for seeds in rows.values()
            for split, s, m in seeds[0].values
            if (split, m) == ("test", metric)
        )
    )

    def entry(seeds: list[Result], score: str) -> Entry:
        found = summarise(seeds, Measure(metric, "", score))
        good = found.mean is not None and (1 - found.mean if metric == "fpr95" else found.mean)
        return replace(found, shade=max(0, 2 * good - 1))

    return Table(
        ["Recipe", *scores, *(measure.title for measure in extra)],
        [
            [
                Entry(title),
                *(entry(seeds, score) for score in scores),
                *(summarise(seeds, m) for m in extra),
            ]
            for title, seeds in rows.items()
        ],
    )


def _shown_score(results: Results, cell: Result) -> str:
    if results.decision:
        return results.decision["score"]
    return AUROC.score if cell.study in results.first_paper_studies else cell.score


def _curves(results: Results, rows: Rows) -> Figure:
    figure = new_figure(9.6, 2.9)
    roc, oscr, learning = figure.subplots(1, 3)
    styles = series_styles(results, [seeds[0] for seeds in rows.values()])
    for (cell, *_), style in zip(rows.values(), styles, strict=True):
        stored, score = cell.scores(), _shown_score(results, cell)
        correct = stored["predicted"] == stored["labels"]
        accepted = curves(
            stored[f"{score}_known"], correct, stored[f"{score}_unknown"], _CURVE_POINTS
        )
        roc.plot(1 - accepted["known"], 1 - accepted["unknown"], markevery=0.25, **style)
        oscr.plot(accepted["unknown"], accepted["correct"], markevery=0.25, **style)
        losses = cell.record["losses"]
        learning.plot(
            np.linspace(0, 100, len(losses) + 1)[1:],
            losses,
            markevery=max(1, len(losses) // 4),
            **style,
        )
    roc.plot([0, 1], [0, 1], color="0.7", linestyle=":", linewidth=1)
    roc.set(title="ROC", xlabel="Known images rejected", ylabel="Unknown images rejected")
    oscr.set(title="OSCR", xlabel="Unknown images accepted", ylabel="Known, accepted and correct")
    learning.set(title="Learning", xlabel="Training (%)", ylabel="Training loss")
    labels = [f"{title} ({_shown_score(results, seeds[0])})" for title, seeds in rows.items()]
    figure.legend(oscr.lines, labels, loc="outside right upper")
    return figure


def _histogram(axes: Axes, known: np.ndarray, unknown: np.ndarray) -> None:
    limits = np.quantile(np.concatenate([known, unknown]), [0.002, 0.998])
    edges = (
        np.histogram_bin_edges(limits, _BINS)
        if np.ptp(limits) > 1e-9 * abs(limits[0])
        else limits[0] + np.array([-0.5, 0.5])
    )
    for values, colour in ((known, KNOWN_COLOUR), (unknown, UNKNOWN_COLOUR)):
        counts, _ = np.histogram(values.clip(edges[0], edges[-1]), edges)
        axes.stairs(counts / len(values), edges, fill=True, alpha=0.55, color=colour)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=4)


def _histograms(results: Results, rows: Rows) -> Figure:
    figure = new_figure(9.6, 0.3 + 1.05 * len(rows))
    for row, (title, (cell, *_)) in zip(
        figure.subplots(len(rows), 3, squeeze=False), rows.items(), strict=True
    ):
        stored, score = cell.scores(), _shown_score(results, cell)
        panels = {
            score: score,
            (other := "prototype" if score == "max_logit" else "max_logit"): other,
            "norm": "feature norm",
        }
        for axes, (key, label) in zip(row, panels.items(), strict=True):
            _histogram(axes, stored[f"{key}_known"], stored[f"{key}_unknown"])
            axes.set_title(f"{title}: {label}", loc="left")
    figure.legend(row[0].patches, ["known", "unknown"], loc="outside right upper")
    return figure


def _fooled(results: Results, benchmark: str) -> Exhibit:
    name = f"fooled-{slug(benchmark)}"
    if not (folder := results.settings["fooled"].get(benchmark)):
        subject = results.benchmark_title(benchmark)
        return Exhibit(name, "fooled", subject=subject, notes=[NO_PICTURES])
    with np.load(results.root / folder / files.ILLUSTRATIONS) as stored:
        cell = next(
            c
            for c in finished(results.all)
            if c.benchmark == benchmark and c.folders["metrics"] == str(stored["metrics"])
        )
        figure = new_figure(9.6, 3.4)
        grid = figure.subplots(2, 8).ravel()
        for axes in grid:
            axes.set_axis_off()
        for axes, image, truth, taken in zip(
            grid, stored["images"], stored["classes"], stored["taken_for"], strict=False
        ):
            show_image(axes, image, f"{truth[:16]}\n→ {taken[:14]}")
        recipe = results.series_title(cell.variant, cell.condition)
        subject = f"{results.benchmark_title(benchmark)}, {recipe}, by {stored['score']}"
        departs = cell.departs(replace(AUROC, score=str(stored["score"])))
    return Exhibit(name, "fooled", figure=figure, subject=subject, departs=departs)


def diagnostic_exhibits(results: Results) -> list[Exhibit]:
    exhibits, cells = [], [c for c in finished(results.all) if c.settings["task"] == "classes"]
    for benchmark, members in group(cells, lambda cell: cell.benchmark).items():
        # Variants that only name another score, and studies that overlap, share their runs.
        rows: Rows = {}
        seen: set[str] = set()
        for study, listed in group(members, lambda cell: cell.study).items():
            for series, seeds in by_series(listed).items():
                title = results.series_title(*series)
                if not (runs := {cell.folders["run"] for cell in seeds}) <= seen:
                    rows[
                        f"{title} ({results.settings['studies'][study]})"
                        if title in rows
                        else title
                    ] = seeds
                    seen |= runs
        name, subject = slug(benchmark), results.benchmark_title(benchmark)
        more = {title: _grid(rows, metric, []) for metric, title in _MORE_METRICS.items()}
        drawn = {
            title: seeds
            for title, seeds in rows.items()
            if seeds[0].study in (members[0].study, "stacked")
        }
        drawn = dict(list(drawn.items())[:_MOST_DRAWN])
        departs = any(
            cell.departs(replace(AUROC, score=_shown_score(results, cell)))
            for cell, *_ in drawn.values()
        )
        exhibits += [
            Exhibit(
                f"scores-{name}",
                "score-grid",
                _grid(rows, "auroc", _NORMS),
                subject=subject,
                more=more,
            ),
            Exhibit(
                f"curves-{name}",
                "curves",
                figure=_curves(results, drawn),
                subject=subject,
                departs=departs,
            ),
            Exhibit(
                f"histograms-{name}",
                "histograms",
                figure=_histograms(results, drawn),
                subject=subject,
                departs=departs,
            ),
            _fooled(results, benchmark),
        ]
    return exhibits
