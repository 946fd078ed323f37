"""A user's own images: class folders, an archive of them, or a manifest."""

from collections.abc import Callable
from pathlib import Path

from osrflow.data.layouts import class_folders, manifest
from osrflow.data.layouts.listing import UNKNOWN, Listing, Part
from osrflow.data.tree import Tree, composed
from osrflow.errors import UserError
from osrflow.files import Settings


def _not_excluded(written: list[str]) -> Callable[[str], bool]:
    names = {composed(name).replace("\\", "/").rstrip("/") for name in written}
    folders = tuple(f"{name}/" for name in names)
    return lambda name: composed(name) not in names and not composed(name).startswith(folders)


def find(tree: Tree, source: Path, settings: Settings) -> Listing:
    """The classes that have training images come first."""
    wanted = _not_excluded(settings.get("exclude", []))
    if source.is_file() and source.suffix.lower() in manifest.SUFFIXES:
        version, entries = "a manifest", [e for e in manifest.entries(source) if wanted(e.name)]
    else:
        version, entries = "class folders", class_folders.entries(filter(wanted, tree.names()))
    spellings: dict[str, str] = {}
    for label in (labels := sorted({entry.label for entry in entries})):
        if (other := spellings.setdefault(label.casefold(), label)) != label:
            raise UserError(
                f"the classes '{other}' and '{label}' differ only in case. "
                "Give one class one spelling, and two classes two names."
            )
    trained = {entry.label for entry in entries if entry.part == Part.TRAIN} - {UNKNOWN}
    return Listing(version, entries, classes=sorted(labels, key=lambda label: label not in trained))
