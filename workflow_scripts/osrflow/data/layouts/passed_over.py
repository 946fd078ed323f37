"""Names all that lies among a user's images and is not used."""

import posixpath

from osrflow.data.layouts.exclusions import Exclusions
from osrflow.data.layouts.listing import Entry, some
from osrflow.data.tree import Tree


def _empty_folders(tree: Tree, images: list[str], excluded: Exclusions) -> list[str]:
    """Only the topmost ones."""
    filled = {""}
    for folder in set(map(posixpath.dirname, images)):
        while folder not in filled:
            filled.add(folder)
            folder = posixpath.dirname(folder)
    return [
        folder
        for folder in tree.folders - filled
        if not excluded.has_path(folder) and posixpath.dirname(folder) in filled
    ]


def remarks(
    tree: Tree, images: list[str], others: list[str], entries: list[Entry], excluded: Exclusions
) -> list[str]:
    kinds = {
        "folders without images": _empty_folders(tree, images, excluded),
        "images that no manifest lists": set(images).difference(entry.name for entry in entries),
        "files that are no images": others,
        "hidden and system files": [name for name in tree.hidden if not excluded.has_path(name)],
    }
    return [f"Passed over, as {kind}: {some(names)}." for kind, names in kinds.items() if names]
