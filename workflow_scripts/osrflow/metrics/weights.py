"""The size of a stored model's weights."""

import json
from pathlib import Path

import numpy as np
from safetensors import safe_open

from osrflow import files


def weight_summary(run: Path, norm_scales: bool) -> tuple[float, int]:
    """SSW (Rabin et al. 2024, Eq. 6) over the weights that L2 decays, and the parameter count."""
    with safe_open(run / files.MODEL, "numpy") as stored:
        description = json.loads(stored.metadata()["osrflow"])
        files.check_format(description["format"], run / files.MODEL)
        parameters = {name: stored.get_tensor(name) for name in description["parameters"]}
    ssw = sum(
        np.square(values, dtype=np.float64).sum()
        for name, values in parameters.items()
        if not name.endswith("bias") and (norm_scales or values.ndim > 1)
    )
    return float(ssw), sum(values.size for values in parameters.values())
