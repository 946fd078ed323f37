"""Few-shot: the training, validation and test classes are disjoint."""

from osrflow.data.dataset import Dataset, Part
from osrflow.data.split import Selection
from osrflow.files import Settings


def draw(dataset: Dataset, settings: Settings) -> Selection:
    val, test = settings["val"], settings["test"]
    train = [label for label in range(len(dataset.classes)) if label not in {*val, *test}]
    val_part = Part.VAL if (dataset.parts == Part.VAL).any() else Part.TRAIN
    return {
        "train": (dataset.indices(Part.TRAIN, train), train),
        "val": (dataset.indices(val_part, val), val),
        "test": (dataset.indices(Part.TEST, test), test),
    }
