"""A folder for each class, with or without train, val and test above them or inside them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from osrflow.data.layouts.class_names import class_name
from osrflow.data.layouts.listing import UNKNOWN, Entry, Listing, Part, may_be_image, some
from osrflow.data.layouts.split_names import is_filler, named_alike, plain_part, split_name
from osrflow.errors import UserError

Folders = dict[str, set[str]]  # for each top folder, the folders directly inside it

_OR_MANIFEST = "or list the images in a manifest"
_MOST_SPLITS = 3
_NUMBERED_PART = re.compile(r"(fold|split|part|batch|set|shard)[\W_]*\d+", re.IGNORECASE)


def _wrapper(names: list[str]) -> str:
    """The folders that hold everything, as an archive's top folder does."""
    prefix = ""
    while "/" in names[0].removeprefix(prefix):
        folder = names[0].removeprefix(prefix).partition("/")[0]
        if not all(name.startswith(f"{prefix}{folder}/") for name in names):
            break
        prefix += f"{folder}/"
    return prefix


def _split_folders(tops: Folders) -> dict[str, Part]:
    """The top folders that are splits. A class may be named train, steam_train or test_tube."""
    alike_named = named_alike(tops)
    if all(tops.values()) and len(alike_named) == len(tops):
        return alike_named
    named = {top: found for top in tops if (found := split_name(top))}
    plain = [top for top, found in named.items() if not found.rest]
    nested = [top for top in named if tops[top]]
    others = [top for top in tops if top not in named and class_name(top) != UNKNOWN]
    splits = {top: found.part for top, found in named.items()}
    several = len(set(splits.values())) > 1
    alike = len({found.rest for found in named.values()}) == 1
    if not nested:
        if alike_named:
            raise UserError(
                f"the splits {some(alike_named)} hold no class folders. "
                f"Give each class a folder inside them, {_OR_MANIFEST}."
            )
        return {}
    if (several and (alike or plain)) or (alike and not others):
        return splits
    if len(others) == 1 and set(plain) & set(nested):
        return splits  # too few for classes, so the other folder will be named as out of place
    # What else holds the same folders may be splits of those classes, or classes with variants.
    for top in nested if several else plain:
        if same := [other for other in tops if other != top and tops[other] & tops[top]]:
            raise UserError(
                f"{top} and {some(same)} may be splits or classes. Name splits train, val and "
                f"test, and classes otherwise; {_OR_MANIFEST}."
            )
    return {}


def _refuse_loose(loose: list[str], placed: list[Entry], start: int, inside: str) -> None:
    """Name the fewest folders and files that cover the loose images."""
    in_use = {
        entry.name[:end] for entry in placed for end, mark in enumerate(entry.name) if mark == "/"
    }
    places = set()
    for name in loose:
        folders = (name[:end] for end in range(start, len(name)) if name[end] == "/")
        places.add(next((folder for folder in folders if folder not in in_use), name))
    if not placed:
        raise UserError(
            f"the splits {some(places)} hold no class folders. "
            f"Give each class a folder inside them, {_OR_MANIFEST}."
        )
    listed = json.dumps(sorted(places), ensure_ascii=False) if len(places) <= 5 else "[...]"
    raise UserError(
        f"these are in no class folder{inside}: {some(places)}. "
        f"Move them, or leave them out with exclude: {listed}"
    )


def _under_splits(
    names: list[str], start: int, splits: dict[str, Part]
) -> tuple[list[Entry], list[str]]:
    by_top = defaultdict(list)
    for name in names:
        by_top[name[start:].partition("/")[0]].append(name)
    found, loose = [], []
    for top, members in by_top.items():
        if top not in splits:
            if class_name(top) == UNKNOWN:
                found += [Entry(name, UNKNOWN, Part.TRAIN) for name in members]
            else:
                loose += members
            continue
        # As in seg_train/seg_train/forest, which Kaggle unpacks, and in train/images/forest.
        end = start + len(top) + 1
        for folder in _wrapper(members)[end:].split("/")[:-1]:
            if not (is_filler(folder) or split_name(folder) == split_name(top)):
                break
            end += len(folder) + 1
        for name in members:
            label, in_folder, _ = name[end:].partition("/")
            if in_folder:
                found.append(Entry(name, class_name(label), splits[top]))
            else:
                loose.append(name)
    return found, loose


def _may_be_parts(names: list[str], start: int, tops: Folders) -> bool:
    """As folds are, and splits under names that are not known: few, and one much the largest."""
    if not (shared := set.intersection(*tops.values())):
        return False
    sizes = Counter(name[start:].partition("/")[0] for name in names)
    second, largest = [0, *sorted(sizes[top] for top in tops)][-2:]
    uneven = len(tops) <= _MOST_SPLITS and len(shared) > len(tops) and largest >= 2 * second
    return uneven or all(map(_NUMBERED_PART.fullmatch, tops))


def _refuse_folders_of_classes(names: list[str], start: int, tops: Folders) -> None:
    if _may_be_parts(names, start, tops):
        raise UserError(
            f"{some(tops)} each hold {some(set.intersection(*tops.values()))}, so they may be "
            f"parts of the set or classes. Name splits train, val and test, {_OR_MANIFEST}."
        )
    for top, inner in tops.items():
        if len(again := inner & tops.keys() - {top}) > 1:
            raise UserError(
                f"{top} holds the folders {some(again)} once more, so it is no class. "
                f"Leave it out with exclude: {json.dumps([top], ensure_ascii=False)}"
            )


def _under_classes(names: list[str], start: int, tops: Folders) -> tuple[list[Entry], list[str]]:
    parts = {top: named_alike(inner) for top, inner in tops.items()}
    splits_inside = any(parts.values())
    found, loose = [], []
    for name in names:
        folders = name[start:].split("/")[:-1]
        part = Part.TRAIN if folders else None
        if splits_inside and folders and class_name(folders[0]) != UNKNOWN:
            part = (
                parts[folders[0]].get(folders[1], plain_part(folders[1])) if folders[1:] else None
            )
        if part is None:
            loose.append(name)
        else:
            found.append(Entry(name, class_name(folders[0]), part))
    return found, loose


def listing(names: list[str]) -> Listing:
    """`names` are of images. Those with no folder at all are of the class `unknown`."""
    if not names:
        raise UserError("it holds no images.")
    start = len(_wrapper(names))
    tops: Folders = {}
    for name in names:
        if folders := name[start:].split("/")[:-1]:
            tops.setdefault(folders[0], set()).update(folders[1:2])
    if not tops:
        return Listing("a plain folder", [Entry(name, UNKNOWN, Part.TRAIN) for name in names])
    remarks = []
    if splits := _split_folders(tops):
        found, loose = _under_splits(names, start, splits)
        remarks.append(f"The splits are the folders {some(splits)}.")
    else:
        _refuse_folders_of_classes(names, start, tops)
        found, loose = _under_classes(names, start, tops)
        if any(entry.part != Part.TRAIN for entry in found):
            remarks.append("The splits are the folders inside each class's folder.")
        elif inner := set().union(*tops.values()):
            remarks.append(f"Folders inside a class's folder belong to it: {some(inner)}.")
    if loose:
        in_splits = splits or any(entry.part != Part.TRAIN for entry in found)
        _refuse_loose(loose, found, start, " within a split" if in_splits else "")
    return Listing("class folders", found, remarks=remarks)


def entries(files: Iterable[str]) -> list[Entry]:
    return listing(list(filter(may_be_image, files))).entries
