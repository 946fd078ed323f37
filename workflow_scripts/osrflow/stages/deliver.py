"""Choose the recipe and score that did best on validation data, and train it on all classes."""

import statistics
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from osrflow import files, parts, run_folder
from osrflow.data.outputs import load_outputs
from osrflow.files import Settings
from osrflow.metrics.thresholds import conformal_threshold
from osrflow.publishing import publish_first_model
from osrflow.stages.entry import Stage, note_origins, run_stage


def _mean(summaries: list[Settings], key: list[str]) -> float | None:
    values = [row[3] for summary in summaries for row in summary["values"] if row[:3] == key]
    return statistics.fmean(values) if values else None


def choose(settings: Settings, results: Path) -> tuple[Settings, str, str | None]:
    """The candidate, its score and the metric that decided. A tie goes to the first listed."""
    by_oscr, by_accuracy = [], []
    for candidate in settings["candidates"]:
        seeds = [files.read_json(results / job / files.METRICS) for job in candidate["metrics"]]
        given = candidate.get("given_score")
        by_oscr += [
            (value, candidate, score, "balanced_oscr")
            for score in ([given] if given else candidate["scores"])
            if (value := _mean(seeds, ["val", score, "balanced_oscr"])) is not None
        ]
        accuracy = _mean(seeds, ["val", "", "balanced_accuracy"])
        decided_by = None if accuracy is None else "balanced_accuracy"
        score = given or settings["default_score"]
        by_accuracy.append((accuracy or 0, candidate, score, decided_by))
    return max(by_oscr or by_accuracy, key=lambda choice: choice[0])[1:]


def _has_features(evaluation: Path) -> bool:
    return (evaluation / files.FEATURES).exists() and run_folder.is_of_todays_model(evaluation)


def _run_steps(stage: Stage, folders: list[str]) -> None:
    for folder in folders:
        spec, path = stage.hints["specs"][folder], stage.results / folder / files.SPEC
        if not path.exists():
            files.write_json(path, spec)
        source = stage.hints["sources"].get(folder)
        step = replace(stage, spec_path=path, source=source and Path(source))
        # By name, so that the trainer's code is in the run's digest and not in this job's.
        work = import_module(f"osrflow.stages.{spec['stage']}").main
        if spec["stage"] == "train":
            work(step)
        elif not _has_features(step.folder):
            work(step)
            note_origins(step)


def main(stage: Stage) -> None:
    candidate, score, decided_by = choose(stage.settings, stage.results)
    print(f"Training {candidate['variant']} on all classes, for the score {score}.")
    _run_steps(stage, candidate["steps"])
    outputs = load_outputs(stage.results / (evaluation := candidate["steps"][-1]))
    score_settings = candidate["scores"][score]
    scores = parts.load("score", score).score(outputs["val"], outputs["train"], score_settings)
    threshold, promised = conformal_threshold(scores, candidate["keep"])
    val, kept = outputs["val"], scores <= threshold
    correct = val.logits.argmax(axis=1) == val.labels
    decision = {key: candidate[key] for key in ("variant", "condition", "keep")} | {
        "format": files.FORMAT_VERSION,
        "evaluation": evaluation,
        "decided_by": decided_by,
        "score": score,
        "score_given": "given_score" in candidate,
        "scores": candidate["scores"],
        "threshold": threshold,
        "promised": promised,
        "validation_images": len(scores),
        "classes": outputs["train"].classes.tolist(),
        "validation": {
            name: np.bincount(val.labels, counted, len(val.classes)).astype(int).tolist()
            for name, counted in (("images", None), ("kept", kept), ("correct", kept & correct))
        },
    }
    if name := stage.settings["publish"]:
        publish_first_model(decision, stage.results / name)
    files.write_json(stage.folder / files.DECISION, decision)


if __name__ == "__main__":
    run_stage(main)
