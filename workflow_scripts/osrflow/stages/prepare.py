"""Read a data set from --source into arrays that later jobs memory-map."""

from osrflow import parts
from osrflow.data.checksums import source_sha256
from osrflow.errors import UserError
from osrflow.stages.entry import Stage, run_stage


def main(stage: Stage) -> None:
    settings = stage.settings
    if stage.source and source_sha256(stage.source, settings) != settings["sha256"]:
        raise UserError(
            f"{stage.source} has changed since its checksum was taken. Run the workflow again."
        )
    dataset = parts.load("reader", settings["reader"]).read(stage.source, settings)
    dataset.save(stage.folder)
    print(f"{len(dataset.labels):,} images of {dataset.side} px in {len(dataset.classes)} classes")


if __name__ == "__main__":
    run_stage(main)
