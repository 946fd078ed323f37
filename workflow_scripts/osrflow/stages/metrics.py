"""Compute a run's scores and metrics from its stored features."""

from typing import Any

import numpy as np

from osrflow import files, parts
from osrflow.data.outputs import load_outputs
from osrflow.metrics import geometry
from osrflow.metrics.overlap import Histograms, class_histograms
from osrflow.metrics.recognition import accuracy, auroc
from osrflow.metrics.weights import weight_summary
from osrflow.stages.entry import Stage, run_stage


def main(stage: Stage) -> None:
    outputs = load_outputs(stage.inputs["features"])
    train, val, known, unknown = outputs.values()
    centres = geometry.prototypes(train.features, train.labels)
    histograms = class_histograms(
        known.features, known.labels, unknown.features, centres, **stage.settings["overlap"]
    )
    overlaps = [pair.overlap for pair in histograms]
    ssw, parameters = weight_summary(stage.inputs["run"], stage.settings["decay_norm_scales"])
    values = [
        ("val", "", "accuracy", accuracy(val.logits, val.labels)),
        ("test", "", "accuracy", accuracy(known.logits, known.labels)),
        ("test", "", "ssw", ssw),
        ("test", "prototype", "overlap", float(np.mean(overlaps))),
        ("test", "prototype", "prototype_cosine", geometry.prototype_cosine(centres)),
        (
            "test",
            "prototype",
            "closed_cosine",
            geometry.closed_cosine(known.features, known.labels, centres),
        ),
        ("test", "prototype", "open_cosine", geometry.open_cosine(unknown.features, centres)),
    ]
    for name, settings in stage.settings["scores"].items():
        score = parts.load("score", name).score
        values.append(
            (
                "test",
                name,
                "auroc",
                auroc(score(known, train, settings), score(unknown, train, settings)),
            )
        )
    extremes = (int(np.argmin(overlaps)), int(np.argmax(overlaps)))
    summary = {
        "values": values,
        "parameters": parameters,
        "images": {name: len(subset.labels) for name, subset in outputs.items()},
        "classes": {"known": known.classes.tolist(), "unknown": unknown.classes.tolist()},
        "histograms": [
            _describe(histograms[label], str(known.classes[label])) for label in extremes
        ],
    }
    files.write_json(stage.folder / files.METRICS, summary)
    print(", ".join(f"{' '.join(filter(None, key))} {value:.4g}" for *key, value in values))


def _describe(pair: Histograms, name: str) -> dict[str, Any]:
    arrays = {field: np.asarray(value).tolist() for field, value in vars(pair).items()}
    return {"class": name, "overlap": pair.overlap} | arrays


if __name__ == "__main__":
    run_stage(main)
