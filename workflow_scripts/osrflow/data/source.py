"""What a reader is given, and the reading that all data sets of image files share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
    known: Dataset | None = None  # if this is a set of unknown images: the set that it goes with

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
        self, tree: Tree, listing: Listing, settings: Settings, side: int, **options: Any
    ) -> Dataset:
        """`options` are those of `pictures.decode`. A model keeps the ones that new images need."""
        entries = listing.entries
        images, options = decode_all(
            tree, entries, settings, side, self.scratch, self.cores, options
        )
        decoding = {key: options[key] for key in ("levels", "crop") if options.get(key)}
        remarks = []
        if levels := decoding.get("levels"):
            remarks.append(
                f"In images of more than 8 bits, {levels[0]:g} is black and {levels[1]:g} is white."
            )
        positions = {label: position for position, label in enumerate(listing.classes)}
        return Dataset(
            listing.classes,
            images,
            np.fromiter((positions[entry.label] for entry in entries), np.int64),
            np.fromiter((entry.part for entry in entries), np.int64),
            notes={"version": listing.version, "decoding": decoding, "remarks": remarks},
        )
