"""Train one run, unless its model is already there."""

import platform
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from osrflow import files
from osrflow.stages.entry import Stage, run_stage


def main(stage: Stage) -> None:
    with FileLock(stage.folder / ".lock"):
        if (stage.folder / files.MODEL).exists():
            print(f"{stage.folder.name} is already trained.")
        else:
            _remove_results_of_deleted_model(stage.folder)
            _train(stage)
    (stage.folder / files.DONE).touch()


def _remove_results_of_deleted_model(run: Path) -> None:
    for name in files.EVALUATION_FILES:
        for path in run.glob(f"eval-*/**/{name}"):
            path.unlink()


def _train(stage: Stage) -> None:
    # Imported here, so that a finished run does not wait for torch.
    import numpy as np

    from osrflow.data.dataset import Dataset
    from osrflow.data.split import Split
    from osrflow.models.store import save_model
    from osrflow.training.hardware import claim_hardware
    from osrflow.training.loop import train
    from osrflow.training.start import start_method

    parents = dict(stage.inputs)
    dataset, split = Dataset.load(parents.pop("dataset")), Split.load(parents.pop("split"))
    with claim_hardware(stage.device, stage.precision, stage.threads) as hardware:
        method = start_method(stage.settings, dataset, split, hardware, parents)
        record = train(method, stage.folder.name)
        record["hardware"] = hardware.describe()
        record["versions"] = {"python": platform.python_version()} | {
            package: version(package) for package in ("torch", "numpy")
        }
        if (samples := method.samples()) is not None:
            np.save(stage.folder / files.SAMPLES, samples.cpu().numpy())
        record["training_images"] = np.bincount(method.run.train.labels).tolist()
        files.write_json(stage.folder / files.TRAINING_RECORD, record)
        save_model(method.network, stage.settings, method.run.inputs, stage.folder)


if __name__ == "__main__":
    run_stage(main)
