"""What a layout finds: a data set's images, or the files that hold them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import PurePosixPath
from typing import NamedTuple

from osrflow.data.tree import base_name
from osrflow.errors import UserError

UNKNOWN = "unknown"

# Any other file is taken for an image, so that one in a format that we cannot read is reported.
_OTHER_SUFFIXES = {
    *("txt", "csv", "tsv", "json", "xml", "yaml", "yml", "md", "html", "pdf", "log", "ini", "db"),
    *("doc", "docx", "xls", "xlsx", "xmp", "aae", "py", "sh", "ipynb", "cache", "url", "lnk"),
    *("zip", "tar", "gz", "tgz", "mov", "mp4", "avi", "mkv", "webm", "mp3", "wav"),
}
_OTHER_NAMES = {"readme", "license", "licence"}


class Part(IntEnum):
    TRAIN = 0
    VAL = 1
    TEST = 2
    NO_OBJECT = 3  # a video's frames that lack its object


PART_NAMES = {
    **dict.fromkeys(("train", "training"), Part.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), Part.VAL),
    **dict.fromkeys(("test", "testing", "eval"), Part.TEST),
}


class Entry(NamedTuple):
    name: str
    label: str
    part: Part
    group: str = ""

    @property
    def trains(self) -> bool:
        return self.part == Part.TRAIN and self.label != UNKNOWN


@dataclass
class Listing:
    version: str  # which of a data set's layouts this is
    entries: list[Entry] = field(default_factory=list)
    bundles: list[str] = field(default_factory=list)  # files that each hold many images
    classes: list[str] = field(default_factory=list)


def may_be_image(name: str) -> bool:
    path = PurePosixPath(base_name(name).lower())
    return path.suffix[1:] not in _OTHER_SUFFIXES and path.name not in _OTHER_NAMES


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
