"""Recognises the split in a name such as Training, TrainData, val_set or seg_test."""

import re
from functools import lru_cache
from typing import NamedTuple

from osrflow.data.layouts.listing import Part

_PARTS = {
    **dict.fromkeys(("train", "training", "trainval", "trn"), Part.TRAIN),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), Part.VAL),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "holdout", "tst"), Part.TEST),
}
_FILLERS = "(?:data|sets?|images?|imgs?|photos|pics|pictures|files|folder|dir|split|labels|list)*"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_SPLIT_WORD = re.compile(f"{_FILLERS}({'|'.join(_PARTS)}){_FILLERS}")


class SplitName(NamedTuple):
    part: Part
    rest: str  # the words that say more than the split: seg in seg_test, steam in steam_train


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)  # a manifest repeats its folders in every row
def split_name(name: str) -> SplitName | None:
    parts, rest = [], []
    for word in _words(name):
        if match := _SPLIT_WORD.fullmatch(word):
            parts.append(_PARTS[match[1]])
        elif not re.fullmatch(_FILLERS, word):
            rest.append(word)
    return SplitName(parts[0], " ".join(rest)) if parts else None


def plain_part(name: str) -> Part | None:
    """Of a name that says nothing but the split."""
    found = split_name(name)
    return found.part if found and not found.rest else None


def is_filler(name: str) -> bool:
    """A name such as `images`, which no class has."""
    return bool(words := _words(name)) and all(re.fullmatch(_FILLERS, word) for word in words)
