"""What a reader is given, and the reading that all data sets of image files share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from osrflow.data.dataset import Dataset
from osrflow.data.decoding import decode_all
from osrflow.data.layouts.listing import Listing
from osrflow.data.survey import surveyed
from osrflow.data.tree import Tree
from osrflow.errors import UserError
from osrflow.files import Settings


@dataclass(frozen=True)
class Source:
    path: Path
    scratch: Path  # a file that a reader may fill with the images
    cores: int = 1

    def require(self, sha256: str, settings: Settings) -> None:
        if sha256 != settings.get("sha256", sha256):
            raise UserError(
                f"{self.path} has changed since its checksum was taken. Run the workflow again."
            )

    @contextmanager
    def open(self, settings: Settings) -> Iterator[tuple[Tree, Listing]]:
        with surveyed(self.path, settings) as (tree, listing, sha256):
            self.require(sha256, settings)
            yield tree, listing

    def decode(
        self, tree: Tree, listing: Listing, settings: Settings, side: int, banner: int = 0
    ) -> Dataset:
        entries = listing.entries
        names = [entry.name for entry in entries]
        positions = {label: position for position, label in enumerate(listing.classes)}
        return Dataset(
            listing.classes,
            decode_all(tree, names, settings, side, self.scratch, self.cores, banner),
            np.fromiter((positions[entry.label] for entry in entries), np.int64),
            np.fromiter((entry.part for entry in entries), np.int64),
            notes={"version": listing.version},
        )
