"""Decides what labels a folder's images: its class folders, or the manifests that lie in it."""

from collections.abc import Iterable

from osrflow.data.layouts import class_folders, manifest
from osrflow.data.layouts.exclusions import Exclusions
from osrflow.data.layouts.listing import UNKNOWN, Entry, Listing, Part, some
from osrflow.data.layouts.manifest_columns import Named, NoManifest
from osrflow.data.layouts.manifest_paths import part_of_path
from osrflow.data.tree import Tree, base_name
from osrflow.errors import UserError

_MOST_TABLES = 20  # more are measurements that go with the images


def _tables(files: Iterable[str]) -> list[str]:
    """Kaggle's sample_submission.csv has the right columns, and made-up labels."""
    tables = [
        name
        for name in files
        if name.lower().endswith((".csv", ".tsv")) and "submission" not in base_name(name).lower()
    ]
    return sorted(tables, key=lambda name: (name.count("/"), name))[:_MOST_TABLES]


def _says_more(listed: list[Entry], in_folders: list[Entry]) -> bool:
    """Whether a manifest sorts the images otherwise than the folders, or adds splits or groups."""
    by_name = {entry.name: entry for entry in in_folders}
    pairs = [(entry, by_name[entry.name]) for entry in listed if entry.name in by_name]
    labels = {(ours.label, theirs.label) for ours, theirs in pairs}
    one_to_one = len(labels) == len(dict(labels)) == len({theirs for _, theirs in labels})
    folders = {entry.label for entry in in_folders}
    swapped = any(ours != theirs and ours in folders for ours, theirs in labels)
    return (
        swapped
        or not one_to_one
        or any(ours.group or ours.part not in (Part.TRAIN, theirs.part) for ours, theirs in pairs)
    )


def _joined(manifests: dict[str, Listing]) -> Listing:
    """One manifest, or one for each split."""
    entries = [entry for listing in manifests.values() for entry in listing.entries]
    if len(manifests) > 1 and (
        None in map(part_of_path, manifests) or len({e.name for e in entries}) < len(entries)
    ):
        raise UserError(
            f"it holds several manifests: {some(manifests)}. "
            "Give the right one in place of the folder, or leave out the others with exclude."
        )
    if {entry.part for entry in entries} in ({Part.VAL}, {Part.TEST}, {Part.VAL, Part.TEST}):
        raise UserError(
            f"no training images are listed in {some(manifests)}. List them in a train.csv, or "
            "give each class a folder in every split."
        )
    remarks = [remark for listing in manifests.values() for remark in listing.remarks]
    return Listing(manifest.VERSION, entries, remarks=remarks)


def listing(
    tree: Tree, images: list[str], others: list[str], named: Named, excluded: Exclusions
) -> tuple[Listing, list[str]]:
    """The labelled images, and the manifests that gave them."""
    manifests, tables = {}, _tables(others)
    errors: list[Exception] = []
    for name in tables:
        part = part_of_path(name) if len(tables) > 1 else None
        try:
            manifests[name] = manifest.listing(tree, name, named, excluded, part or Part.TRAIN)
        except (UserError, OSError) as error:
            errors.append(error)
    unusable = [f"Not used as a manifest: {error}" for error in errors]
    try:
        folders = class_folders.listing(images)
    except UserError as error:
        if not manifests:
            raise UserError("\n".join([str(error), *unusable])) from None
        folders = Listing("no class folders")
    has_classes = any(entry.label != UNKNOWN for entry in folders.entries)
    needs_manifest = named or not has_classes
    if needs_manifest and (faulty := [e for e in errors if not isinstance(e, NoManifest)]):
        raise faulty[0]
    if needs_manifest and manifests:
        found, used = _joined(manifests), list(manifests)
    else:
        found, used = folders, []
        for name, listed in manifests.items():
            if _says_more(listed.entries, folders.entries):
                raise UserError(
                    f"{name} gives other classes, splits or groups than the folders. To use it, "
                    f"give that file in place of the folder. To use the folders, exclude {name}."
                )
    found.remarks += unusable
    return found, used
