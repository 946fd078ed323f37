"""The look that all figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from osrflow.reporting.results import Result, Results

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a class name is not mathematics
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "savefig.dpi": 170,
    "pdf.fonttype": 42,
}

# Okabe and Ito's palette and then Paul Tol's, both made for colour-blind readers.
COLOURS = (
    *("#000000", "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"),
    *("#332288", "#88CCEE", "#117733", "#DDCC77", "#CC6677", "#882255", "#44AA99", "#999933"),
    *("#AA4499", "#777777"),
)
KNOWN_COLOUR, UNKNOWN_COLOUR = COLOURS[1], COLOURS[4]
_MARKERS = "os^DvPX<>"


def style() -> dict[Any, Any]:
    """Class names in other scripts fall back on the broad fonts that the machine has."""
    broad = (
        "Noto Sans CJK",
        "Noto Sans Devanagari",
        "Noto Sans Thai",
        "Arial Unicode",
        "Droid Sans F",
        "WenQuanYi",
    )
    return _STYLE | {
        "font.family": ["DejaVu Sans", *sorted(n for n in get_font_names() if n.startswith(broad))]
    }


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def variant_style(results: Results, variant: str) -> dict[str, Any]:
    position = list(results.settings["titles"]).index(variant)
    return {"color": COLOURS[position % len(COLOURS)], "marker": _MARKERS[position % len(_MARKERS)]}


def series_styles(results: Results, cells: list[Result]) -> list[dict[str, Any]]:
    """A variant's conditions share its colour, and differ in their lines."""
    variants, lines = [cell.variant for cell in cells], ("-", "--", ":", "-.")
    return [
        variant_style(results, variant)
        | {
            "linestyle": lines[variants[:place].count(variant) % len(lines)],
            "markersize": 4,
            "linewidth": 1.2,
        }
        for place, variant in enumerate(variants)
    ]


def add_legend(figure: Figure, axes: Axes, labels: list[str]) -> None:
    """Labels go in by hand, since Matplotlib drops those that start with an underscore."""
    handles: Any = axes.containers or axes.lines
    figure.legend(handles, labels, loc="outside right upper")


def show_image(axes: Axes, image: np.ndarray, title: str) -> None:
    axes.imshow(image, interpolation="nearest")
    axes.set_title(title)
    axes.set_axis_off()
