"""Which files make up a copy of CIFAR. Planning uses this too, so it imports no NumPy."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from osrflow.errors import UserError


@dataclass(frozen=True)
class Layout:
    folder: str
    names: str
    train: tuple[str, ...]
    test: tuple[str, ...]
    binary: bool = False

    @property
    def files(self) -> tuple[str, ...]:
        return (self.names, *self.train, *self.test)


_BATCHES = tuple(f"data_batch_{number}" for number in range(1, 6))
_BINARY_BATCHES = tuple(f"{name}.bin" for name in _BATCHES)
LAYOUTS = {
    10: (
        Layout("cifar-10-batches-py", "batches.meta", _BATCHES, ("test_batch",)),
        Layout(
            "cifar-10-batches-bin", "batches.meta.txt", _BINARY_BATCHES, ("test_batch.bin",), True
        ),
    ),
    100: (
        Layout("cifar-100-python", "meta", ("train",), ("test",)),
        Layout("cifar-100-binary", "fine_label_names.txt", ("train.bin",), ("test.bin",), True),
    ),
}


def find_layout(present: Collection[str], class_count: int, source: Path) -> Layout:
    closest = max(
        LAYOUTS[class_count], key=lambda layout: sum(name in present for name in layout.files)
    )
    if missing := [name for name in closest.files if name not in present]:
        raise UserError(
            f"{source} is not a whole CIFAR-{class_count} archive or its extracted folder: "
            f"it lacks the files {', '.join(missing)}."
        )
    return closest


def folder_files(folder: Path, class_count: int) -> list[Path]:
    """The files of an extracted archive, given its folder or the one above."""
    below = (folder / layout.folder for layout in LAYOUTS[class_count])
    folder = next((path for path in below if path.is_dir()), folder)
    present = {path.name for path in folder.iterdir() if path.is_file()}
    return [folder / name for name in find_layout(present, class_count, folder).files]
