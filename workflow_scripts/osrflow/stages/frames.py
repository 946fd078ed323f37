"""Store a few-shot model's features and precisions for the validation and test videos' frames."""

from typing import Any

import numpy as np

from osrflow import files
from osrflow.data.dataset import Part
from osrflow.errors import Diverged
from osrflow.few_shot.calibration import save_calibration
from osrflow.few_shot.evaluation import Embeddings
from osrflow.models.few_shot import FewShotNetwork
from osrflow.models.store import load_model
from osrflow.stages.entry import Stage, run_stage
from osrflow.training.hardware import claim_hardware
from osrflow.training.images import Images
from osrflow.training.record import load_data


def main(stage: Stage) -> None:
    dataset, split = load_data(stage)
    arrays: dict[str, Any] = {}
    with claim_hardware(stage.device, "float32", stage.threads) as hardware:
        network = load_model(stage.inputs["run"], hardware.device)
        assert isinstance(network, FewShotNetwork)
        for name in ("val", "test"):
            subset = split.subsets[name]
            embeddings = Embeddings.compute(
                network, Images(dataset.images, subset, hardware.device), testing=True
            )
            features, *precisions = (part[:, 0].numpy() for part in embeddings.stored)
            if not np.isfinite([features, *precisions]).all():
                raise Diverged(stage.inputs["run"].name, "its outputs are not finite")
            fields = vars(subset) | {
                "features": features,
                "precisions": precisions[0] if precisions else np.ones_like(features),
                "relevant": dataset.parts[subset.indices] != Part.NO_OBJECT,
            }
            if name == "val":
                save_calibration(embeddings, subset.labels, fields["relevant"], stage.folder)
            arrays |= {f"{name}_{key}": value for key, value in fields.items()}
    with files.atomic(stage.folder / files.FEATURES) as partial:
        np.savez(partial, **arrays)


if __name__ == "__main__":
    run_stage(main)
