"""Compute a few-shot run's metrics in each stored episode, and average them."""

import numpy as np

from osrflow import files, parts
from osrflow.data.episode_outputs import UNSEEN, EpisodeOutputs, load_episode_outputs
from osrflow.metrics.intervals import episode_margin
from osrflow.metrics.recognition import accuracy, auroc
from osrflow.stages.entry import Stage, run_stage


def _accuracies(episodes: EpisodeOutputs) -> list[float]:
    return [
        accuracy(-distances[labels != UNSEEN], labels[labels != UNSEEN])
        for distances, labels in zip(episodes.distances, episodes.labels, strict=True)
    ]


def main(stage: Stage) -> None:
    test, val = load_episode_outputs(stage.inputs["features"])
    each_episode = {("", "accuracy"): _accuracies(test)}
    for name, settings in stage.settings["scores"].items():
        scores = parts.load("episode_score", name).score(test, val, settings)
        each_episode[name, "auroc"] = [
            auroc(row[~unseen], row[unseen])
            for row, unseen in zip(scores, test.labels == UNSEEN, strict=True)
        ]
    values = [("val", "", "accuracy", float(np.mean(_accuracies(val))))]
    for (score, metric), series in each_episode.items():
        values.append(("test", score, metric, float(np.mean(series))))
        values.append(("test", score, f"{metric}_margin", episode_margin(series)))
        print(f"{score} {metric} {np.mean(series):.4f} ± {episode_margin(series):.4f}".strip())
    with np.load(stage.inputs["features"] / files.EPISODES) as stored:
        classes = {"unknown": stored["test_classes"].tolist()}
    files.write_json(stage.folder / files.METRICS, {"values": values, "classes": classes})


if __name__ == "__main__":
    run_stage(main)
