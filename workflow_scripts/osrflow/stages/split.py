"""Choose a seed's training, validation and test images."""

from osrflow import files, parts
from osrflow.data.dataset import Dataset
from osrflow.data.split import Split
from osrflow.stages.entry import Stage, run_stage


def main(stage: Stage) -> None:
    dataset = Dataset.load(stage.inputs["dataset"])
    split = Split.of(
        dataset, parts.load("split", stage.settings["kind"]).draw(dataset, stage.settings)
    )
    files.write_json(stage.folder / files.DATA_NOTES, dataset.notes)
    split.save(stage.folder)
    for name, subset in split.subsets.items():
        print(f"{name}: {len(subset.indices):,} images of {len(subset.classes)} classes")


if __name__ == "__main__":
    run_stage(main)
