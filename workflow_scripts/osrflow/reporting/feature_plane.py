"""Figure 2 of Liu et al. 2020, on the plane through three real prototypes."""

import numpy as np
from matplotlib.figure import Figure

from osrflow.reporting.plotting import COLOURS, add_legend, new_figure

_SEEN, _UNSEEN = 3, 2
_RESOLUTION = 200
_TITLES = (
    "(a) Queries",
    "(b) Closed-set regions",
    "(c) Euclidean contours",
    "(d) Mahalanobis contours",
)


def draw_plane(example: dict[str, np.ndarray]) -> Figure:
    means, precisions = example["means"][:_SEEN], example["precisions"][:_SEEN]
    basis = np.linalg.qr((means[1:] - means[0]).T)[0]
    centres, points = ((vectors - means[0]) @ basis for vectors in (means, example["features"]))
    seen = list(example["support_classes"][:_SEEN])
    unseen = [
        name
        for name in dict.fromkeys(example["query_classes"])
        if name not in example["support_classes"]
    ]
    clouds = {name: points[example["query_classes"] == name] for name in seen + unseen[:_UNSEEN]}

    # Each class's distance, restricted to the plane, is a quadratic form in two coordinates.
    forms = {
        "euclidean": [np.eye(2)] * _SEEN,
        "mahalanobis": [basis.T @ (a[:, None] * basis) for a in precisions],
    }

    def distance(places: np.ndarray, kind: str, label: int) -> np.ndarray:
        offsets = places - centres[label]
        return np.einsum("...i,ij,...j", offsets, forms[kind][label], offsets)

    everything = np.vstack([centres, *clouds.values()])
    reach = 0.8 * np.ptp(everything, axis=0).max()
    middle = (everything.min(axis=0) + everything.max(axis=0)) / 2
    x, y = np.meshgrid(*(np.linspace(at - reach, at + reach, _RESOLUTION) for at in middle))
    fields = {
        kind: np.stack([distance(np.dstack([x, y]), kind, k) for k in range(_SEEN)])
        for kind in forms
    }

    figure, colours = new_figure(9.4, 2.4), COLOURS[1 : 1 + _SEEN]
    grid = figure.subplots(1, 4)
    for axes, title in zip(grid, _TITLES, strict=True):
        styles = [*((colour, "o") for colour in colours), ("#000000", "x"), ("#777777", "+")]
        for cloud, (colour, marker) in zip(clouds.values(), styles, strict=False):
            axes.plot(*cloud.T, linestyle="none", marker=marker, markersize=3.5, color=colour)
        axes.scatter(
            *centres.T, c=colours, marker="*", s=90, edgecolors="black", linewidths=0.5, zorder=3
        )
        axes.set(
            title=title,
            aspect="equal",
            xticks=[],
            yticks=[],
            xlim=(x.min(), x.max()),
            ylim=(y.min(), y.max()),
        )
    grid[1].contourf(
        x, y, fields["euclidean"].argmin(axis=0), [-0.5, 0.5, 1.5, 2.5], colors=colours, alpha=0.2
    )
    for axes, (kind, field) in zip(grid[2:], fields.items(), strict=True):
        level = np.median(
            np.concatenate([distance(clouds[name], kind, k) for k, name in enumerate(seen)])
        )
        for values, colour in zip(field, colours, strict=True):
            axes.contour(x, y, values, [level], colors=colour)
    add_legend(
        figure, grid[0], [f"{'seen' if name in seen else 'unseen'}: {name}" for name in clouds]
    )
    return figure
