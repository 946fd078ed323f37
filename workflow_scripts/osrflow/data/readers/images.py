"""A user's own images, with the copies and groups that a split must keep together."""

from dataclasses import replace

import numpy as np

from osrflow.data.copies import Rows, fingerprints, group_copies
from osrflow.data.dataset import Dataset
from osrflow.data.layouts.listing import Entry
from osrflow.data.source import Source
from osrflow.files import Settings

_EXAMPLES = 20


def _straddling(groups: np.ndarray, sides: np.ndarray, entries: list[Entry]) -> Settings:
    """The groups whose images are on more than one side."""
    order = np.lexsort((sides, groups))
    changes = np.flatnonzero((np.diff(groups[order]) == 0) & (np.diff(sides[order]) != 0))
    pairs = [
        [entries[row].name for row in order[place : place + 2]] for place in changes[:_EXAMPLES]
    ]
    return {"count": len(np.unique(groups[order[changes]])), "examples": sorted(pairs)}


def read(source: Source, settings: Settings) -> Dataset:
    with source.open(settings) as (tree, listing):
        dataset = source.decode(tree, listing, settings, settings["side"])
    assert isinstance(dataset.images, np.memmap)
    rows, entries = Rows(dataset.images), listing.entries
    exact, rough = fingerprints(rows)
    groups = group_copies(rows, exact, rough if settings["copies"] == "similar" else None)
    copies = groups.labels()
    firsts: dict[str, int] = {}
    for row, entry in enumerate(entries):
        if entry.group:
            groups.join(row, firsts.setdefault(entry.group, row))
    together = groups.labels()
    notes = {
        "copies": len(entries) - len(np.unique(copies)),
        "across_splits": _straddling(together, dataset.parts, entries),
        "across_classes": _straddling(copies, dataset.labels, entries),
    }
    return replace(dataset, groups=together, keys=exact, notes=dataset.notes | notes)
