"""Pick the unknown images that a benchmark's best model and score take most for known ones."""

import statistics
from collections import defaultdict

import numpy as np

from osrflow import files
from osrflow.data.dataset import Dataset
from osrflow.stages.entry import Stage, run_stage

_IMAGES = 16


def main(stage: Stage) -> None:
    aurocs, sources = defaultdict(list), {}
    for series in stage.settings["series"]:
        for seed in series:
            for split, score, metric, value in files.read_json(
                stage.inputs[seed["metrics"]] / files.METRICS
            )["values"]:
                if (split, metric) == ("test", "auroc"):
                    aurocs[series[0]["metrics"], score].append(value)
        sources[series[0]["metrics"]] = series[0]["dataset"]
    best, score = max(aurocs, key=lambda choice: statistics.fmean(aurocs[choice]))
    metrics, dataset = stage.inputs[best], Dataset.load(stage.inputs[sources[best]])
    with (
        np.load(metrics / files.SCORES) as scores,
        np.load(metrics.with_name(files.FEATURES)) as outputs,
    ):
        rows = np.argsort(scores[f"{score}_unknown"], kind="stable")[:_IMAGES]
        arrays = {
            "images": dataset.images[outputs["unknown_indices"][rows]],
            "classes": outputs["unknown_classes"][scores["unknown_labels"][rows]],
            "taken_for": outputs["known_classes"][scores["unknown_predicted"][rows]],
        }
    with files.atomic(stage.folder / files.ILLUSTRATIONS) as partial:
        np.savez_compressed(partial, metrics=best, score=score, **arrays)


if __name__ == "__main__":
    run_stage(main)
