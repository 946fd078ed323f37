"""CIFAR's Python and binary batches, or its images in train and test folders."""

from dataclasses import dataclass
from pathlib import Path

from osrflow.data.layouts import class_folders
from osrflow.data.layouts.listing import Listing, Part, in_fixed_order
from osrflow.data.tree import Tree, base_name
from osrflow.errors import UserError
from osrflow.files import Settings


@dataclass(frozen=True)
class Batches:
    names: str
    train: tuple[str, ...]
    test: str

    @property
    def files(self) -> tuple[str, ...]:
        return (self.names, *self.train, self.test)


_FIVE = tuple(f"data_batch_{number}" for number in range(1, 6))
_VERSIONS = {
    10: {
        "Python": Batches("batches.meta", _FIVE, "test_batch"),
        "binary": Batches(
            "batches.meta.txt", tuple(f"{name}.bin" for name in _FIVE), "test_batch.bin"
        ),
    },
    100: {
        "Python": Batches("meta", ("train",), "test"),
        "binary": Batches("fine_label_names.txt", ("train.bin",), "test.bin"),
    },
}


def find(tree: Tree, source: Path, settings: Settings) -> Listing:
    """The bundles are the class names, the training batches and the test batch."""
    count, names = settings["classes"], list(tree.names())
    present = {base_name(name): name for name in sorted(names, key=len, reverse=True)}
    version, batches = max(
        _VERSIONS[count].items(), key=lambda item: len(present.keys() & item[1].files)
    )
    if not (missing := [name for name in batches.files if name not in present]):
        return Listing(version, bundles=[present[name] for name in batches.files])
    if not any(name.lower().endswith((".png", ".jpg", ".jpeg")) for name in names):
        raise UserError(
            f"it is not a whole CIFAR-{count}: it lacks the files {', '.join(missing)}."
        )
    listing = in_fixed_order("class folders", class_folders.entries(names), count)
    if not {entry.part for entry in listing.entries} >= {Part.TRAIN, Part.TEST}:
        raise UserError("its class folders must be inside train and test.")
    return listing
