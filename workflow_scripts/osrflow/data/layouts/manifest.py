"""A CSV or TSV of paths and labels, and perhaps of splits and groups."""

import os
import unicodedata
from pathlib import Path

from osrflow.data.layouts.class_folders import class_name
from osrflow.data.layouts.listing import PART_NAMES, Entry, Part
from osrflow.data.tables import rows
from osrflow.data.tree import composed
from osrflow.errors import UserError

SUFFIXES = (".csv", ".tsv", ".txt")
_REQUIRED = {
    "path": ("file", "filename", "file_name", "filepath", "file_path", "image", "image_path"),
    "label": ("class", "category"),
}
_OPTIONAL = {"split": ("set", "subset", "partition"), "group": ("group_id", "groups")}


def locate(folder: Path, written: str) -> str:
    """The name as the disk has it, relative to `folder` if it was written so."""
    name = os.path.normpath(os.path.expanduser(written.replace("\\", "/")))  # noqa: PTH111
    forms = (name, composed(name), unicodedata.normalize("NFD", name))
    return name if name.isascii() else next((f for f in forms if (folder / f).exists()), name)


def entries(manifest: Path) -> list[Entry]:
    found: dict[str, Entry] = {}
    for where, row in rows(manifest.read_bytes(), manifest, _REQUIRED, _OPTIONAL):
        for column in _REQUIRED:
            if not row[column]:
                raise UserError(f"{where}: the {column} is empty.")
        part = PART_NAMES.get(row["split"].lower()) if row["split"] else Part.TRAIN
        if part is None:
            raise UserError(f"{where}: the split must be train, val or test, not '{row['split']}'.")
        name = locate(manifest.parent, row["path"])
        entry = Entry(name, class_name(row["label"]), part, composed(row["group"]))
        if found.setdefault(name, entry) != entry:
            raise UserError(
                f"{where}: {row['path']} is listed before with another label, split or group."
            )
    if not found:
        raise UserError(f"{manifest} lists no images.")
    return list(found.values())
