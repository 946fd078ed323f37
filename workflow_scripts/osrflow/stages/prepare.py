"""Read a data set from --source into arrays that later jobs memory-map."""

import numpy as np
from filelock import FileLock

from osrflow import files, parts
from osrflow.data.dataset import Dataset
from osrflow.data.source import Source
from osrflow.errors import UserError
from osrflow.stages.entry import Stage, run_stage


def _check(dataset: Dataset, settings: files.Settings) -> None:
    side, count = settings["side"], settings["classes"]
    shape = dataset.images.shape, dataset.images.dtype, len(dataset.classes), set(dataset.labels)
    if shape != ((len(dataset.parts), side, side, 3), np.uint8, count, set(range(count))):
        raise UserError(
            f"plugins: {settings['reader']} must return uint8 images of {side} × {side} × 3, "
            f"with the labels 0 to {count - 1}, as its DATA says."
        )


def main(stage: Stage) -> None:
    settings, scratch = (
        stage.settings | stage.hints,
        stage.folder / f"{files.PARTIAL_PREFIX}images.npy",
    )
    source = stage.source and Source(stage.source, scratch, stage.threads)
    with FileLock(stage.folder / files.LOCK):
        try:
            dataset = parts.load("reader", settings["reader"]).read(source, settings)
            if settings.get("plugin"):
                _check(dataset, settings)
            dataset.save(stage.folder)
        finally:
            scratch.unlink(missing_ok=True)
    print(f"{len(dataset.labels):,} images of {dataset.side} px in {len(dataset.classes)} classes")
    for key, where in (("across_splits", "of your splits"), ("across_classes", "class")):
        if (found := dataset.notes.get(key)) and found["count"]:
            example = " and ".join(found["examples"][0])
            print(f"In more than one {where}: {found['count']:,}, such as {example}")


if __name__ == "__main__":
    run_stage(main)
