"""The look that all figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from osrflow.reporting.results import Results

STYLE: dict[Any, Any] = {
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

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#000000", "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9")
KNOWN_COLOUR, UNKNOWN_COLOUR = COLOURS[1], COLOURS[4]
_MARKERS = "os^DvPX<>"


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def variant_style(results: Results, variant: str) -> dict[str, Any]:
    position = list(results.settings["variants"]).index(variant)
    return {"color": COLOURS[position % len(COLOURS)], "marker": _MARKERS[position % len(_MARKERS)]}


def add_legend(figure: Figure, axes: Axes, labels: list[str]) -> None:
    """Labels go in by hand, since Matplotlib drops those that start with an underscore."""
    handles: Any = axes.containers or axes.lines
    figure.legend(handles, labels, loc="outside right upper")


def show_image(axes: Axes, image: np.ndarray, title: str) -> None:
    axes.imshow(image, interpolation="nearest")
    axes.set_title(title)
    axes.set_axis_off()
