"""CIFAR-10 and CIFAR-100 (Krizhevsky 2009)."""

import io
from dataclasses import replace

import numpy as np

from osrflow.data.dataset import Dataset, Part
from osrflow.data.pickles import load_plain, plain_errors
from osrflow.data.source import Source
from osrflow.errors import UserError
from osrflow.files import Settings

_PLANES = (3, 32, 32)
_IMAGE_BYTES = 3 * 32 * 32


def read(source: Source, settings: Settings) -> Dataset:
    count = settings["classes"]
    with source.open(settings) as (tree, listing):
        if not listing.bundles:
            return source.decode(tree, listing, settings, side=32)
        names = listing.bundles
        contents = {row: tree.read(names[row]) for row in tree.reading_order(names)}
    with plain_errors(source.path, f"CIFAR-{count}"):
        ordered = [contents[row] for row in range(len(names))]
        dataset = _decode(ordered, binary=listing.version == "binary", fine=count == 100)
    if len(dataset.classes) != count or set(dataset.labels) != set(range(count)):
        raise UserError(f"{source.path} does not hold the {count} classes of CIFAR-{count}.")
    return replace(dataset, notes={"version": listing.version})


def _decode(contents: list[bytes], binary: bool, fine: bool) -> Dataset:
    prefix, (names, *train, test) = "fine_" if fine else "", contents

    def batch(content: bytes) -> tuple[np.ndarray, np.ndarray]:
        if binary:
            label_bytes = 2 if fine else 1
            records = np.frombuffer(content, np.uint8).reshape(-1, label_bytes + _IMAGE_BYTES)
            return records[:, label_bytes:], records[:, label_bytes - 1]
        fields = load_plain(io.BytesIO(content))
        return np.asarray(fields["data"], np.uint8), np.asarray(fields[f"{prefix}labels"])

    def part(batches: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
        rows, labels = map(np.concatenate, zip(*map(batch, batches), strict=True))
        return rows.reshape(len(labels), *_PLANES).transpose(0, 2, 3, 1), labels

    if binary:
        classes = names.decode().split()
    else:
        classes = list(load_plain(io.BytesIO(names))[f"{prefix}label_names"])
    return Dataset.from_parts(classes, {Part.TRAIN: part(train), Part.TEST: part([test])})
