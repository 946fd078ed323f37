"""Store a model's features and logits for the training, validation, known and unknown images."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import interpolate

from osrflow import files
from osrflow.data.dataset import Dataset, Part
from osrflow.data.split import Subset
from osrflow.errors import Diverged
from osrflow.models.classifier import Classifier
from osrflow.models.store import load_model
from osrflow.stages.entry import Stage, run_stage
from osrflow.training.hardware import claim_hardware
from osrflow.training.images import Images
from osrflow.training.record import load_data


@torch.inference_mode()
def extract(network: Classifier, images: Images, side: int) -> dict[str, np.ndarray]:
    def resized(batch: torch.Tensor) -> torch.Tensor:
        """A second data set may have another size."""
        return (
            batch
            if images.side == side
            else interpolate(batch, side, mode="bilinear", antialias=True)
        )

    features = [network.encoder(resized(batch)) for batch in images.unaugmented()]
    outputs = {"features": features, "logits": list(map(network.head, features))}
    return {name: torch.cat(batches).cpu().numpy() for name, batches in outputs.items()}


def unknown_subset(other: Dataset) -> Subset:
    """A second data set's test images, or all if they are a user's own or have no test part."""
    tested = other.parts == Part.TEST
    whole = other.groups is not None or not tested.any()
    indices = np.flatnonzero(tested | whole)
    return Subset.of(other, indices, np.unique(other.labels[indices]).tolist())


def main(stage: Stage) -> None:
    dataset, split = load_data(stage)
    sources = {name: (dataset, subset) for name, subset in split.subsets.items()}
    if "unknown_dataset" in stage.inputs:
        other = Dataset.load(stage.inputs["unknown_dataset"])
        sources["unknown"] = other, unknown_subset(other)
        files.write_json(stage.folder / files.DATA_NOTES, other.notes)
    arrays: dict[str, Any] = {}
    with claim_hardware(stage.device, "float32", stage.threads) as hardware:
        network = load_model(stage.inputs["run"], hardware.device)
        assert isinstance(network, Classifier)
        if isinstance(head := network.head, torch.nn.Linear):
            arrays["head"] = torch.column_stack([head.weight, head.bias]).detach().cpu().numpy()
        for name, (source, subset) in sources.items():
            if not len(subset.indices):
                continue
            outputs = extract(network, Images(source.images, subset, hardware.device), dataset.side)
            if not np.isfinite(outputs["logits"]).all():
                raise Diverged(stage.inputs["run"].name, "its outputs are not finite")
            arrays |= {
                f"{name}_{field}": value for field, value in (outputs | vars(subset)).items()
            }
    with files.atomic(stage.folder / files.FEATURES) as partial:
        np.savez(partial, **arrays)
    print(
        ", ".join(f"{len(subset.indices):,} {name}" for name, (_, subset) in sources.items()),
        "images",
    )


if __name__ == "__main__":
    run_stage(main)
