"""FGVC-Aircraft at the level of families."""

from pathlib import Path

from osrflow.data.layouts import class_folders
from osrflow.data.layouts.listing import Entry, Listing, Part, in_fixed_order, some
from osrflow.data.tree import Tree
from osrflow.errors import UserError
from osrflow.files import Settings

_LABELS = {
    part: f"images_family_{part.name.lower()}.txt" for part in (Part.TRAIN, Part.VAL, Part.TEST)
}


def find(tree: Tree, source: Path, settings: Settings) -> Listing:
    if not (first := tree.find(_LABELS[Part.TRAIN])):
        listing = in_fixed_order(
            "class folders", class_folders.entries(tree.names()), settings["classes"]
        )
        if not {entry.part for entry in listing.entries} >= {Part.TRAIN, Part.TEST}:
            raise UserError(f"it has neither {_LABELS[Part.TRAIN]} nor train and test folders.")
        return listing
    data, entries = first.removesuffix(_LABELS[Part.TRAIN]), []
    for part, labels in _LABELS.items():
        for line in filter(str.strip, tree.read(data + labels).decode("utf-8-sig").splitlines()):
            number, _, family = line.strip().partition(" ")
            entries.append(Entry(f"{data}images/{number}.jpg", family, part))
    if missing := {entry.name for entry in entries}.difference(tree.names()):
        raise UserError(f"it lacks the images {some(missing)}.")
    return in_fixed_order("the official layout", entries, settings["classes"])
