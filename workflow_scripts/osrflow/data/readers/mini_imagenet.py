"""miniImageNet at 84 px: 64 base classes, then 16 for validation and 20 for testing."""

from typing import Any

import numpy as np

from osrflow.data.dataset import Dataset
from osrflow.data.layouts.mini_imagenet import class_order, part_of
from osrflow.data.pickles import load_plain, plain_errors
from osrflow.data.source import Source
from osrflow.data.tree import base_name
from osrflow.files import Settings

SIDE = 84


def _text(name: Any) -> str:
    return name.decode() if isinstance(name, bytes) else str(name)


def _labelled(stored: dict[Any, Any]) -> tuple[np.ndarray, list[str]]:
    fields = {_text(key): value for key, value in stored.items()}
    if "class_dict" in fields:
        names = {row: _text(name) for name, rows in fields["class_dict"].items() for row in rows}
        images, labels = fields["image_data"], [names[row] for row in range(len(names))]
    else:
        names = {label: _text(name) for name, label in fields["catname2label"].items()}
        images, labels = fields["data"], [names[label] for label in fields["labels"]]
    if images.shape != (len(labels), SIDE, SIDE, 3) or images.dtype != np.uint8:
        raise ValueError(f"it does not hold {len(labels):,} images of {SIDE} px as bytes")
    return images, labels


def read(source: Source, settings: Settings) -> Dataset:
    with source.open(settings) as (tree, listing):
        if not listing.bundles:
            return source.decode(tree, listing, settings, SIDE)
        arrays, names, parts = [], [], []
        for bundle in listing.bundles:
            with plain_errors(bundle, "miniImageNet"), tree.open(bundle) as file:
                images, labels = _labelled(load_plain(file))
            arrays.append(images)
            names += labels
            parts += [part_of(label, base_name(bundle)) for label in labels]
    positions = {name: position for position, name in enumerate(class_order(names))}
    return Dataset(
        list(positions),
        np.concatenate(arrays),
        np.array([positions[name] for name in names]),
        np.array(parts),
        notes={"version": listing.version},
    )
