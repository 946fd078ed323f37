"""A prepared data set that is to be unknown, without the copies of a user's known images."""

import numpy as np

from osrflow.data.dataset import Dataset
from osrflow.data.layouts.listing import UNKNOWN
from osrflow.data.leaks import copies_of_known, keep_rows, require_some_unknown
from osrflow.data.source import Source
from osrflow.files import Settings


def read(source: Source, settings: Settings) -> Dataset:
    assert source.known
    whole = Dataset.load(source.path)
    similar = settings["copies"] == "similar"
    repeats = copies_of_known(whole, source.known, similar)
    kept = ~np.isin(np.arange(len(whole.labels)), list(repeats))
    require_some_unknown(kept, similar)
    left_out = [
        [f"image {row} ({whole.classes[whole.labels[row]]})", UNKNOWN, repeated]
        for row, repeated in sorted(repeats.items())
    ]
    return Dataset(
        whole.classes,
        keep_rows(whole.images, kept, source.scratch),
        whole.labels[kept],
        whole.parts[kept],
        notes=whole.notes | {"left_out": left_out},
    )
