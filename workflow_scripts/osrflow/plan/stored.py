"""Which jobs are finished: their files are whole, and were computed from today's models."""

from functools import cache
from pathlib import Path

from osrflow import files, run_folder
from osrflow.integrity import is_whole
from osrflow.plan.job import Job


class Stored:
    """It looks at each file once, and so describes the disk as it was during planning."""

    def __init__(self, storage: dict[str, Path]) -> None:
        self.storage = storage
        self.asked_again: set[Job] = set()
        self._is_usable = cache(self._check)
        self._training_of = cache(lambda run: run_folder.training_of(storage["results"] / run))

    def folder(self, job: Job) -> Path:
        return self.storage[job.root] / job.folder

    def output(self, job: Job) -> Path:
        return self.folder(job) / job.output

    def finished(self, job: Job) -> bool:
        models = () if job.stage == "train" else _models_of(job)
        return all(one not in self.asked_again and self._is_usable(one) for one in (job, *models))

    def are_current(self, models: dict[str, str]) -> bool:
        return all(self._training_of(run) == training for run, training in models.items())

    def _check(self, job: Job) -> bool:
        folder = self.folder(job)
        if not is_whole(self.output(job)):
            return False
        if job.stage == "download":
            return _is_as_downloaded(job.source, self.output(job))
        if job.stage == "train":
            return run_folder.is_trained(folder)
        if job.stage == "deliver" and not self._has_its_model(job):
            return False
        models = files.read_json_or(folder / files.MODELS_BEHIND, {})
        return (
            all(map(is_whole, self._side_files(job)))
            and all(run.folder in models for run in _models_of(job))
            and self.are_current(models)
            and job.hints.get("names")
            in (None, files.read_json_or(folder / files.NAMES_BEHIND, []))
        )

    def _has_its_model(self, delivery: Job) -> bool:
        evaluation = self.storage["results"] / files.read_json(self.output(delivery))["evaluation"]
        return (
            run_folder.is_trained(evaluation.parent)
            and is_whole(evaluation / files.FEATURES)
            and run_folder.is_of_todays_model(evaluation)
            and f"runs/{evaluation.parent.name}"
            in run_folder.models_behind([self.folder(delivery)])
        )

    def _side_files(self, job: Job) -> list[Path]:
        names = files.results_of(job.stage, job.inputs)
        if job.stage == "prepare":
            names = tuple(f"{name}.npy" for name in files.read_json(self.output(job))["arrays"])
        return [self.folder(job) / name for name in names if name != job.output]


def _models_of(job: Job) -> set[Job]:
    """The runs whose models a job evaluates, itself or through its inputs."""
    models: set[Job] = set()
    for needed in job.inputs.values():
        models |= {needed} if needed.stage == "train" else _models_of(needed)
    return models


def _is_as_downloaded(source: Path | None, marker: Path) -> bool:
    """A file that has changed since has its checksum taken again, by the download's job."""
    return bool(source and source.exists() and source.stat().st_mtime <= marker.stat().st_mtime)
