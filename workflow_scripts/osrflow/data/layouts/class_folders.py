"""A folder for each class, with or without train, val and test above them."""

import re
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


def _part_in(folder: str) -> Part | None:
    """As in train, Training, seg_test or valset."""
    words = (word.removesuffix("set") for word in re.findall("[a-z]+", folder.lower()))
    return next((PART_NAMES[word] for word in words if word in PART_NAMES), None)


def class_name(written: str) -> str:
    if any("\ud800" <= character <= "\udfff" for character in written):
        raise UserError(f"the name {written!a} is not UTF-8. Rename that folder.")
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
    nested = {name[start:].partition("/")[0] for name in names if name.count("/", start) > 1}
    part_folders = {top: part for top in tops if (part := _part_in(top)) is not None}
    # CIFAR-100, for one, has a class named train.
    in_parts = bool(nested & part_folders.keys()) and (
        len(set(part_folders.values())) > 1
        or all(class_name(top) == UNKNOWN for top in tops - part_folders.keys())
    )
    if not in_parts and {"train", "test"} <= set(map(str.lower, tops)):
        raise UserError("its train and test folders hold no class folders.")
    found, loose = [], []
    for name in names:
        *folders, _ = name[start:].split("/")
        part = Part.TRAIN
        if in_parts and folders and class_name(folders[0]) != UNKNOWN:
            part = part_folders.get(folders[0], part)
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
