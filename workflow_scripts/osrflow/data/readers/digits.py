"""The handwritten digits, enlarged to 16 pixels."""

import numpy as np

from osrflow.data.dataset import Dataset, Part
from osrflow.data.digit_sources import SIDE, source_digits
from osrflow.files import Settings


def read(source: None, settings: Settings) -> Dataset:
    images, labels, parts = source_digits(SIDE)
    # Like CIFAR, this set has no validation part: each seed draws its own.
    parts = np.where(parts == Part.TEST, Part.TEST, Part.TRAIN)
    return Dataset([str(digit) for digit in range(10)], images, labels, parts)
