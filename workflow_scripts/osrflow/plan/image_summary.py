"""Says in a few lines what was understood of a user's images."""

from osrflow.data.layouts.listing import UNKNOWN, some
from osrflow.files import Settings

_MOST_CLASSES = 20
_PARTS = ("training", "validation", "test")


def _classes(counts: dict[str, list[int]]) -> str:
    shown = [f"{name} ({sum(parts):,})" for name, parts in counts.items()][:_MOST_CLASSES]
    more = len(counts) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def _splits(counts: dict[str, list[int]]) -> str:
    totals = dict(zip(_PARTS, map(sum, zip(*counts.values(), strict=True)), strict=True))
    if not (totals["validation"] or totals["test"]):
        return "No splits are given, so validation and test images are drawn from these."
    line = "Your splits: " + ", ".join(f"{n:,} {part}" for part, n in totals.items() if n) + "."
    for place, part in enumerate(_PARTS):
        if not totals[part]:
            line += f" The {part} images are drawn from the training images."
        elif without := [name for name in counts if not counts[name][place]]:
            line += f" For {some(without)}, the {part} images are drawn from the training images."
    return line


def summary(key: str, path: str, found: Settings, all_unknown: bool) -> str:
    """`found` is the description from `survey_local`."""
    counts = found["counts"]
    trained = {name: parts for name, parts in counts.items() if parts[0] and name != UNKNOWN}
    untrained = {name: parts for name, parts in counts.items() if name not in trained}
    total = sum(map(sum, counts.values()))
    lines = [f"{key}: {path} has {total:,} images, read as {found['version']}."]
    if all_unknown:
        lines.append("All count as unknown, except copies of known images.")
    else:
        lines += [f"{len(trained):,} classes: {_classes(trained)}.", _splits(trained)]
        if untrained:
            lines.append(f"Never trained on: {_classes(untrained)}.")
    if found["excluded"]:
        lines.append(f"Left out by exclude: {some(found['excluded'])}.")
    return "\n  ".join([*lines, *found["remarks"]])
