"""Random streams that depend on a seed and a position, and on nothing drawn before."""

import hashlib

import numpy as np


def derive_seed(seed: int, *position: str | int) -> int:
    key = "/".join(map(str, (seed, *position))).encode()
    return int.from_bytes(hashlib.sha256(key).digest()[:4], "big")


def stream(seed: int, *position: str | int) -> np.random.RandomState:
    # NumPy keeps RandomState's numbers the same in every release, but not Generator's.
    return np.random.RandomState(derive_seed(seed, *position))
