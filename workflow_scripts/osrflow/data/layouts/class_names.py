"""Makes class names of what users write, and refuses those that may mean something else."""

import re
import sys

from osrflow.data.layouts.listing import UNKNOWN, Listing
from osrflow.data.tree import composed
from osrflow.errors import UserError

UNLABELLED = "Unlabeled"  # Roboflow's class for the images that nobody has labelled


def class_name(written: str) -> str:
    if any("\ud800" <= character <= "\udfff" for character in written):
        raise UserError(f"the name {written!a} is not UTF-8. Rename that folder.")
    name = composed(written).strip()
    return sys.intern(UNKNOWN if name.lower() == UNKNOWN else name)


def _without_decimals(label: str) -> str:
    """`007` stays as it is, since it may be a code."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", label)


def _refuse_doubtful(labels: list[str]) -> None:
    spellings: dict[str, str] = {}
    for label in labels:
        if label.lower() in (UNLABELLED.lower(), "unlabelled"):
            raise UserError(
                f"'{label}' holds images without a label, and is no class. Leave them out with "
                f"exclude={label}, or rename it to unknown if they are of no known class."
            )
        other = spellings.setdefault(_without_decimals(label).casefold(), label)
        if other != label:
            how = (
                "differ only in case" if other.casefold() == label.casefold() else "are one number"
            )
            raise UserError(
                f"the classes '{other}' and '{label}' {how}. "
                "Give one class one spelling, and two classes two names."
            )


def settle_classes(listing: Listing) -> None:
    """Set the listing's classes. Those that have training images come first."""
    labels = sorted({entry.label for entry in listing.entries})
    _refuse_doubtful(labels)
    negative = [label for label in labels if re.fullmatch(r"-\d+([.,]\d+)?", label)]
    if list(map(_without_decimals, negative)) == ["-1"]:
        listing.entries = [
            entry._replace(label=UNKNOWN) if entry.label in negative else entry
            for entry in listing.entries
        ]
        listing.remarks.append(
            f"The label {negative[0]} marks unknown images. If it is a class, give it a name."
        )
    trained = {entry.label for entry in listing.entries if entry.trains}
    untrained = {entry.label for entry in listing.entries} - trained
    listing.classes = [*sorted(trained), *sorted(untrained)]
