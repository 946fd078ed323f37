"""Tiny ImageNet: 200 classes of ImageNet at 64 px."""

from osrflow.data.dataset import Dataset
from osrflow.data.source import Source
from osrflow.files import Settings


def read(source: Source, settings: Settings) -> Dataset:
    with source.open(settings) as (tree, listing):
        return source.decode(tree, listing, settings, side=64)
