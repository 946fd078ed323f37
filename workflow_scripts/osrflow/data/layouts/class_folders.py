"""A folder for each class, with or without train, val and test above them."""

import sys
from collections.abc import Iterable

from osrflow.data.layouts.listing import PART_NAMES, UNKNOWN, Entry, Part, may_be_image, some
from osrflow.data.tree import composed
from osrflow.errors import UserError


def _wrapper(names: list[str]) -> str:
    """The folders that hold everything, as an archive's top folder does."""
    prefix = ""
    while "/" in names[0].removeprefix(prefix):
        folder = names[0].removeprefix(prefix).partition("/")[0]
        if not all(name.startswith(f"{prefix}{folder}/") for name in names):
            break
        prefix += f"{folder}/"
    return prefix


def class_name(written: str) -> str:
    name = composed(written).strip()
    return sys.intern(UNKNOWN if name.lower() == UNKNOWN else name)


def entries(files: Iterable[str]) -> list[Entry]:
    """Images with no folder at all are of the class `unknown`."""
    if not (names := list(filter(may_be_image, files))):
        raise UserError("it holds no images.")
    start = len(_wrapper(names))
    tops = {name[start:].partition("/")[0] for name in names if "/" in name[start:]}
    if not tops:
        return [Entry(name, UNKNOWN, Part.TRAIN) for name in names]
    part_folders = {top for top in tops if top.lower() in PART_NAMES}
    # CIFAR-100, for one, has a class named train.
    in_parts = len(part_folders) > 1 or (
        bool(part_folders) and all(class_name(top) == UNKNOWN for top in tops - part_folders)
    )
    found, loose = [], []
    for name in names:
        *folders, _ = name[start:].split("/")
        part = Part.TRAIN
        if in_parts and folders and class_name(folders[0]) != UNKNOWN:
            part = PART_NAMES.get(folders[0].lower(), part)
            folders = folders[1:] if folders[0] in part_folders else []
        if folders:
            found.append(Entry(name, class_name(folders[0]), part))
        else:
            loose.append(name)
    if loose:
        inside = " inside train, val or test" if in_parts else ""
        raise UserError(
            f"these are in no class folder{inside}: {some(loose)}. "
            "Move them, or list them or their folder under exclude."
        )
    return found
