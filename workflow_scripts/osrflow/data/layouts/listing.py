"""What a layout finds: a data set's images, or the files that hold them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from osrflow.data.layouts.file_kinds import may_be_image as may_be_image
from osrflow.data.tree import base_name
from osrflow.errors import UserError

UNKNOWN = "unknown"


class Part(IntEnum):
    TRAIN = 0
    VAL = 1
    TEST = 2
    NO_OBJECT = 3  # a video's frames that lack its object


class Entry(NamedTuple):
    name: str
    label: str
    part: Part
    group: str = ""
    original: str = ""  # equal for the images whose names say that they are versions of one

    @property
    def trains(self) -> bool:
        return self.part == Part.TRAIN and self.label != UNKNOWN


@dataclass
class Listing:
    version: str  # which of a data set's layouts this is
    entries: list[Entry] = field(default_factory=list)
    bundles: list[str] = field(default_factory=list)  # files that each hold many images
    classes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # sentences on how the files were understood
    excluded: list[str] = field(default_factory=list)  # the entries of `exclude` that matched


def some(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:5]) + (f" and {len(ordered) - 5:,} more" if len(ordered) > 5 else "")


def in_fixed_order(version: str, entries: list[Entry], classes: int) -> Listing:
    """The same whatever folders the files lie in."""
    found = sorted({entry.label for entry in entries})
    if len(found) != classes:
        raise UserError(f"it holds {len(found)} classes, not {classes}.")
    entries.sort(key=lambda entry: (entry.part, entry.label, base_name(entry.name)))
    return Listing(version, entries, classes=found)
