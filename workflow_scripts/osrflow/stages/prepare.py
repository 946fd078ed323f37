"""Read a data set from --source into arrays that later jobs memory-map."""

import sys

import numpy as np

from osrflow import files, parts
from osrflow.data.dataset import Dataset
from osrflow.data.left_out import describe
from osrflow.data.source import Source
from osrflow.errors import UserError
from osrflow.locks import file_lock
from osrflow.stages.entry import Stage, run_stage


def _check(dataset: Dataset, settings: files.Settings) -> None:
    side, count = settings["side"], settings["classes"]
    shape = dataset.images.shape, dataset.images.dtype, len(dataset.classes), set(dataset.labels)
    if shape != ((len(dataset.parts), side, side, 3), np.uint8, count, set(range(count))):
        raise UserError(
            f"plugins: {settings['reader']} must return uint8 images of {side} × {side} × 3, "
            f"with the labels 0 to {count - 1}, as its DATA says."
        )


def _findings(notes: files.Settings, settings: files.Settings) -> list[str]:
    """What only the pixels could tell."""
    lines = [*notes.get("remarks", []), *describe(notes.get("left_out", []))]
    if notes.get("left_out") and settings.get("copies") == "similar":
        lines.append("If they only look alike or share a Roboflow name, set copies=exact.")
    if (found := notes.get("across_classes")) and found["count"]:
        example = " and ".join(found["examples"][0])
        lines.append(f"Pictures in more than one class: {found['count']:,}, such as {example}.")
    return lines


def main(stage: Stage) -> None:
    settings, scratch = (
        stage.settings | stage.hints,
        stage.folder / f"{files.PARTIAL_PREFIX}images.npy",
    )
    known = Dataset.load(stage.inputs["known"]) if "known" in stage.inputs else None
    path = stage.inputs.get("dataset", stage.source)  # a reader may go on from a prepared set
    source = path and Source(path, scratch, stage.threads, known)
    with file_lock(stage.folder / files.LOCK):
        try:
            dataset = parts.load("reader", settings["reader"]).read(source, settings)
            if settings.get("plugin"):
                _check(dataset, settings)
            dataset.save(stage.folder)
        finally:
            scratch.unlink(missing_ok=True)
    print(f"{len(dataset.labels):,} images of {dataset.side} px in {len(dataset.classes)} classes")
    for line in _findings(dataset.notes, settings):
        print(line, file=sys.stderr)  # which escapes what the locale cannot write


if __name__ == "__main__":
    run_stage(main)
