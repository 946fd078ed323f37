"""A user's own images, with the copies and groups that a split must keep together."""

from itertools import compress

import numpy as np

from osrflow.data.copies import Fingerprints, group_copies
from osrflow.data.dataset import Dataset, Part
from osrflow.data.layouts.images import roboflow_original
from osrflow.data.layouts.listing import UNKNOWN
from osrflow.data.leaks import (
    copies_of_known,
    earlier_in_group,
    keep_rows,
    leaked_rows,
    require_some_unknown,
    roboflow_originals,
)
from osrflow.data.source import Source
from osrflow.files import Settings

_EXAMPLES = 20
_SIDES = {Part.VAL: "validation", Part.TEST: "test"}


def _across_classes(copies: np.ndarray, labels: np.ndarray, names: list[str]) -> Settings:
    found = earlier_in_group(copies, labels)
    pairs = sorted([names[first], names[row]] for row, first in found.items())
    return {"count": len(set(found.values())), "examples": pairs[:_EXAMPLES]}


def _unknown_in_groups(
    groups: np.ndarray, trained: np.ndarray, names: list[str]
) -> list[tuple[int, str, str]]:
    """The row and name of each unknown image that a split may leave out, and a known one's name."""
    found = earlier_in_group(groups, ~trained)
    return [(row, names[row], names[first]) for row, first in found.items()]


def read(source: Source, settings: Settings) -> Dataset:
    known, similar = source.known, settings["copies"] == "similar"
    # Unknown images must be decoded as the model's own were.
    options = {"levels": None} | known.notes.get("decoding", {}) if known else {}
    with source.open(settings) as (tree, listing):
        dataset = source.decode(tree, listing, settings, settings["side"], **options)
    entries, prints = listing.entries, Fingerprints.of(dataset.images)
    # A file's name need not be UTF-8, but the report must be.
    names = [entry.name.encode(errors="backslashreplace").decode() for entry in entries]
    groups = group_copies(prints, similar)
    if similar:
        groups.join_equal([entry.original for entry in entries])
    copies = groups.labels()
    groups.join_equal([entry.group for entry in entries])
    together = groups.labels()

    if known:
        repeats = copies_of_known(dataset, known, similar)
        trained = np.zeros(len(entries), bool)
        originals = known.notes.get("originals", {})
    else:
        trained = np.isin(dataset.labels, dataset.labels[[entry.trains for entry in entries]])
        leaked = leaked_rows(dataset.parts, trained, copies, together)
        repeats = {row: names[first] for row, first in leaked.items()}
        originals = roboflow_originals(list(compress(names, trained)), dataset.labels[trained])
    if similar:
        for row in np.flatnonzero(~trained).tolist():
            if version := originals.get(roboflow_original(names[row])):
                repeats[row] = version
    kept = ~np.isin(np.arange(len(entries)), list(repeats))
    require_some_unknown(kept, similar)

    notes = {
        "similar": similar,
        "copies": int(kept.sum()) - len(np.unique(copies[kept])),
        "across_classes": _across_classes(copies, dataset.labels, names),
        "originals": {} if known else originals,
        "unknown_in_groups": _unknown_in_groups(
            together[kept], trained[kept], list(compress(names, kept))
        ),
        "left_out": sorted(
            [names[row], _SIDES[entries[row].part] if trained[row] else UNKNOWN, repeated]
            for row, repeated in repeats.items()
        ),
    }
    return Dataset(
        dataset.classes,
        keep_rows(dataset.images, kept, source.scratch) if repeats else dataset.images,
        dataset.labels[kept],
        dataset.parts[kept],
        groups=np.unique(together[kept], return_inverse=True)[1] if repeats else together,
        keys=prints.keys[kept],
        notes=dataset.notes | notes,
    )
