"""FGVC-Aircraft (Maji et al. 2013): 70 families, without each photograph's copyright banner.

As in Rabin et al. 2024, §4.2, the shorter edge is resized and the centre is cropped.
"""

from osrflow.data.dataset import Dataset
from osrflow.data.source import Source
from osrflow.files import Settings


def read(source: Source, settings: Settings) -> Dataset:
    with source.open(settings) as (tree, listing):
        return source.decode(tree, listing, settings, settings["side"], banner=20, crop=True)
