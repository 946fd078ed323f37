"""scikit-learn's 1,797 handwritten digits, dealt into parts once for both digit sets."""

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from osrflow.data.dataset import Part

SIDE = 16
_DARKEST = 16
_DEAL = np.array([Part.TRAIN, Part.VAL, Part.TRAIN, Part.TEST])


def source_digits(width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return uint8 RGB images of shape (N, SIDE, width, 3), their labels and their parts."""
    digits = load_digits()
    grey = np.round(digits.images * 255 / _DARKEST).astype(np.uint8)
    images = [
        Image.fromarray(digit).resize((width, SIDE), Image.Resampling.BILINEAR).convert("RGB")
        for digit in grey
    ]
    parts = np.empty_like(digits.target)
    for label in range(10):
        members = np.flatnonzero(digits.target == label)
        parts[members] = np.resize(_DEAL, len(members))
    return np.stack([np.asarray(image) for image in images]), digits.target, parts
