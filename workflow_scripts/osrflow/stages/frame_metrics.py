"""Count the misclassified frames of each test video of one fold."""

from dataclasses import fields

import numpy as np

from osrflow import files
from osrflow.metrics.discovery import Frames, misclassified, threshold
from osrflow.stages.entry import Stage, run_stage


def main(stage: Stage) -> None:
    with np.load(stage.inputs["features"] / files.FEATURES) as stored:
        val, test = (
            Frames(*(stored[f"{name}_{field.name}"] for field in fields(Frames)))
            for name in ("val", "test")
        )
    annotated, seed = stage.settings["annotated"], stage.settings["seed"]
    limit = threshold(val, annotated, stage.settings["keep_relevant"], seed)
    videos = [
        {
            "name": name,
            "misclassified": misclassified(test, video, annotated, limit, seed),
            "irrelevant": int(np.sum(~test.relevant[test.labels == video])),
        }
        for video, name in enumerate(test.classes.tolist())
    ]
    mean = float(np.mean([video["misclassified"] for video in videos]))
    summary = {
        "values": [("test", "", "misclassified_frames", mean)],
        "videos": videos,
        "classes": {"unknown": test.classes.tolist()},
    }
    files.write_json(stage.folder / files.METRICS, summary)
    print(f"{mean:.2f} misclassified frames a video")


if __name__ == "__main__":
    run_stage(main)
