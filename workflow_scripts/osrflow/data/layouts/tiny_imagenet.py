"""Tiny ImageNet. Its `val` images are the test set, since those in `test` have no labels."""

import re
from pathlib import Path

from osrflow.data.layouts.listing import Entry, Listing, Part, in_fixed_order, may_be_image, some
from osrflow.data.tree import Tree, base_name
from osrflow.errors import UserError
from osrflow.files import Settings

_PLACE = re.compile(r"(?:^|/)(train|val)/(?:images/)?(?:(n\d{8})/)?(?:images/)?[^/]+$")


def find(tree: Tree, source: Path, settings: Settings) -> Listing:
    """`val` may be flat, with its annotations, or rearranged into class folders, or both."""
    labels = {}
    if annotations := tree.find("val_annotations.txt"):
        lines = tree.read(annotations).decode("utf-8-sig").splitlines()
        labels = {name: label for name, label, *_ in map(str.split, filter(str.strip, lines))}
    found, unlabelled = {}, set()
    for name in sorted(filter(may_be_image, tree.names())):
        if place := _PLACE.search(name):
            part = Part.TRAIN if place[1] == "train" else Part.TEST
            if label := place[2] or labels.get(base_name(name)):
                found[part, label, base_name(name)] = Entry(name, label, part)
            else:
                unlabelled.add(base_name(name))
    if unlabelled := unlabelled - {name for _, _, name in found}:
        raise UserError(f"val_annotations.txt gives no class for {some(unlabelled)}.")
    if {part for part, _, _ in found} != {Part.TRAIN, Part.TEST}:
        raise UserError("it is not Tiny ImageNet, which has images in train and in val.")
    return in_fixed_order("image files", list(found.values()), settings["classes"])
