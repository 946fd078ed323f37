"""A user's own images: class folders, a manifest, or an archive of either."""

import posixpath
import re
from collections import Counter
from pathlib import Path

from osrflow.data.layouts import folder_manifests, manifest, passed_over
from osrflow.data.layouts.class_names import class_name, refuse_doubtful, settle_classes
from osrflow.data.layouts.exclusions import Exclusions
from osrflow.data.layouts.file_kinds import is_image
from osrflow.data.layouts.listing import UNKNOWN, Entry, Listing, Part, some
from osrflow.data.tree import MANIFEST_SUFFIXES, Tree, base_name, wrapper
from osrflow.errors import UserError
from osrflow.files import Settings

# Roboflow names each augmented version of IMG_1.jpg like IMG_1_jpg.rf.<hash>.jpg.
_ROBOFLOW_NAME = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]+\.\w+")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")


def roboflow_original(name: str) -> str:
    """The name of the file that Roboflow made this one from, or else an empty one."""
    match = _ROBOFLOW_NAME.fullmatch(base_name(name))
    return match[1] if match else ""


def _with_originals(entries: list[Entry]) -> list[Entry]:
    """The class is part of an original's name, since each class may have had its own 1.jpg."""
    originals = [
        f"{entry.label}/{original}" if (original := roboflow_original(entry.name)) else ""
        for entry in entries
    ]
    versions = Counter(originals)
    return [
        entry._replace(original=original) if original and versions[original] > 1 else entry
        for entry, original in zip(entries, originals, strict=True)
    ]


def _every_image(images: list[str]) -> Listing:
    """Each keeps its folder's name, by which a known class among them is noticed."""
    start = len(wrapper(images))
    labels = (base_name(posixpath.dirname(name[start:])) or UNKNOWN for name in images)
    pairs = zip(images, map(class_name, labels), strict=True)
    return Listing("a plain folder", [Entry(name, label, Part.TRAIN) for name, label in pairs])


def _of_folder(reader: manifest.Reader, all_unknown: bool) -> Listing:
    tree, excluded = reader.tree, reader.excluded
    images: list[str] = []
    others: list[str] = []
    for name in tree.names():
        if not excluded.has_path(name):
            (images if is_image(tree, name) else others).append(name)
    if not images and (archives := [name for name in others if name.endswith(_ARCHIVES)]):
        raise UserError(f"it holds no images, only archives. Extract {some(archives)}.")
    try:
        listing, manifests = folder_manifests.listing(reader, images, others)
    except UserError:
        if not (all_unknown and images):
            raise
        listing, manifests = _every_image(images), []
    unused = [name for name in others if name not in manifests]
    listing.remarks += passed_over.remarks(tree, images, unused, listing.entries, excluded)
    return listing


def find(tree: Tree, source: Path, settings: Settings) -> Listing:
    """With the setting `all_unknown`, the images need neither classes nor splits."""
    excluded = Exclusions(settings.get("exclude", []), tree.path)
    named, all_unknown = settings.get("columns", {}), settings.get("all_unknown", False)
    reader = manifest.Reader(tree, named, excluded)
    if not (source.is_file() and source.suffix.lower() in MANIFEST_SUFFIXES):
        listing = _of_folder(reader, all_unknown)
    elif all_unknown:
        reader = manifest.Reader(tree, {**named, "split": None}, excluded)
        listing = reader.listing([reader.read(source.name, labels={})])
    else:
        listing = reader.listing([reader.read(source.name)])
    wanted = [entry for entry in listing.entries if not excluded.has_class(entry.label)]
    if not wanted:
        raise UserError("exclude leaves none of its images.")
    listing.entries = _with_originals(wanted)
    listing.excluded = sorted(excluded.matched)
    if not all_unknown:
        refuse_doubtful({entry.label for entry in wanted}, listing.version == manifest.VERSION)
    settle_classes(listing)
    return listing
