"""Compute a run's scores and metrics from its stored features."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from osrflow import files, parts
from osrflow.data.outputs import Outputs, joined, load_outputs
from osrflow.files import Settings
from osrflow.metrics import geometry, recognition
from osrflow.metrics.overlap import Histograms, class_histograms
from osrflow.metrics.thresholds import conformal_threshold
from osrflow.metrics.weights import weight_summary
from osrflow.stages.entry import Stage, run_stage

Value = tuple[str, str, str, float]  # split, score, metric and value


def _correct(outputs: Outputs) -> np.ndarray:
    return outputs.logits.argmax(axis=1) == outputs.labels


def all_scores(outputs: dict[str, Outputs], wanted: Settings) -> dict[str, dict[str, np.ndarray]]:
    """By score, and by every subset but the training images."""
    queries = {name: subset for name, subset in outputs.items() if name != "train"}
    together, ends = (
        joined(list(queries.values())),
        np.cumsum([len(s.labels) for s in queries.values()]),
    )
    return {
        name: dict(
            zip(
                queries,
                np.split(
                    parts.load("score", name).score(together, outputs["train"], settings), ends[:-1]
                ),
                strict=True,
            )
        )
        for name, settings in wanted.items()
    }


def _detection(
    name: str, scores: dict[str, np.ndarray], outputs: dict[str, Outputs], threshold: float
) -> Iterator[Value]:
    known, unknown = scores["known"], scores["unknown"]
    measured = {
        "auroc": recognition.auroc(known, unknown),
        "aupr_unknown": recognition.average_precision(unknown, known),
        "aupr_known": recognition.average_precision(-known, -unknown),
        "fpr95": recognition.fpr95(known, unknown),
        "oscr": recognition.oscr(known, _correct(outputs["known"]), unknown),
        "kept": float(np.mean(known <= threshold)),
        "caught": float(np.mean(unknown > threshold)),
    }
    yield from (("test", name, metric, value) for metric, value in measured.items())
    if "val_unknown" in scores:
        val, weights = outputs["val"], recognition.class_weights(outputs["val"].labels)
        yield "val", name, "auroc", recognition.auroc(scores["val"], scores["val_unknown"])
        yield (
            "val",
            name,
            "balanced_oscr",
            recognition.oscr(scores["val"], _correct(val), scores["val_unknown"], weights),
        )


def _geometry(outputs: dict[str, Outputs], centres: np.ndarray) -> dict[str, float]:
    known, unknown = outputs["known"], outputs["unknown"]
    return {
        "prototype_cosine": geometry.prototype_cosine(centres),
        "closed_cosine": geometry.closed_cosine(known.features, known.labels, centres),
        "open_cosine": geometry.open_cosine(unknown.features, centres),
    }


def main(stage: Stage) -> None:
    outputs, settings = load_outputs(stage.inputs["features"]), stage.settings
    train, known, unknown = outputs["train"], outputs["known"], outputs["unknown"]
    centres = geometry.prototypes(train.features, train.labels)
    histograms = class_histograms(
        known.features, known.labels, unknown.features, centres, **settings["overlap"]
    )
    overlaps = [pair.overlap for pair in histograms]
    ssw, parameters = weight_summary(stage.inputs["run"], settings["decay_norm_scales"])
    norms = {side: np.linalg.norm(outputs[side].features, axis=1) for side in ("known", "unknown")}
    values: list[Value] = [
        *(
            (split, "", metric.__name__, metric(subset.logits, subset.labels))
            for split, subset in (("val", outputs["val"]), ("test", known))
            for metric in (recognition.accuracy, recognition.balanced_accuracy)
        ),
        ("test", "", "ssw", ssw),
        *(("test", "", f"{side}_norm", float(lengths.mean())) for side, lengths in norms.items()),
        ("test", "prototype", "overlap", float(np.mean(overlaps))),
        *(("test", "prototype", *item) for item in _geometry(outputs, centres).items()),
    ]
    stored: dict[str, Any] = {
        "predicted": known.logits.argmax(axis=1),
        "unknown_predicted": unknown.logits.argmax(axis=1),
        "labels": known.labels,
        "unknown_labels": unknown.labels,
    }
    stored |= {f"norm_{side}": lengths for side, lengths in norms.items()}
    for name, scores in all_scores(outputs, settings["scores"]).items():
        threshold, _ = conformal_threshold(scores["val"], settings["keep_known"])
        values += _detection(name, scores, outputs, threshold)
        stored |= {
            f"{name}_known": scores["known"],
            f"{name}_unknown": scores["unknown"],
            f"{name}_threshold": threshold,
        }
    extremes = (int(np.argmin(overlaps)), int(np.argmax(overlaps)))
    summary = {
        "values": values,
        "parameters": parameters,
        "images": {name: len(subset.labels) for name, subset in outputs.items()},
        "classes": {
            name: subset.classes.tolist()
            for name, subset in outputs.items()
            if name not in ("train", "val")
        },
        "histograms": [
            _describe(histograms[label], str(known.classes[label])) for label in extremes
        ],
    }
    with files.atomic(stage.folder / files.SCORES) as partial:
        np.savez(partial, **stored)
    files.write_json(stage.folder / files.METRICS, summary)
    shown = (row for row in values if row[0] == "test" and row[2] in ("accuracy", "auroc"))
    print(", ".join(f"{score or metric} {value:.4f}" for _, score, metric, value in shown))


def _describe(pair: Histograms, name: str) -> dict[str, Any]:
    arrays = {field: np.asarray(value).tolist() for field, value in vars(pair).items()}
    return {"class": name, "overlap": pair.overlap} | arrays


if __name__ == "__main__":
    run_stage(main)
