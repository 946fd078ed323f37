"""Download a data set's archive to --source and verify it."""

from osrflow import files
from osrflow.data.download import download
from osrflow.stages.entry import Stage, run_stage


def main(stage: Stage) -> None:
    assert stage.source is not None
    settings = stage.settings
    download(settings["urls"], settings["sha256"], stage.source, settings["path_key"])
    (stage.folder / files.DONE).touch()


if __name__ == "__main__":
    run_stage(main)
