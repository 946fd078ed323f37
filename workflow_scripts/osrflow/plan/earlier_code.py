"""Finds finished runs that differ from a planned one in their code alone."""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from osrflow import files
from osrflow.plan.job import Job

GUARDED_SECONDS = 3600


def settings_of(folder: str) -> str:
    """The settings digest in the name of a run or a split."""
    return PurePath(folder).name.rpartition("-")[0].rpartition("-")[2]


def matches(run: Job, patterns: list[str]) -> bool:
    name = PurePath(run.folder).name
    return any(fnmatchcase(name, PurePath(pattern).name) for pattern in patterns)


class EarlierRuns:
    def __init__(self, results: Path) -> None:
        self.results = results
        self._by_settings: dict[str, list[str]] = {}
        for model in results.glob(f"runs/*/{files.MODEL}"):
            folder = f"runs/{model.parent.name}"
            self._by_settings.setdefault(settings_of(folder), []).append(folder)

    def record(self, folder: str) -> files.Settings:
        return files.read_json(self.results / folder / files.TRAINING_RECORD)

    def in_place_of(self, run: Job) -> Job | None:
        """The newest such run, unless `run` itself has finished."""
        folders = self._by_settings.get(run.settings_digest, [])
        if run.folder in folders:
            return None
        whole = [job for folder in folders if (job := self._stored(run, folder))]
        return max(
            whole,
            key=lambda job: (self.record(job.folder).get("finished", ""), job.folder),
            default=None,
        )

    def _stored(self, job: Job, folder: str) -> Job | None:
        """It keeps its own split and parents, since today's code may draw another split."""
        needed = [files.MODEL, files.TRAINING_RECORD] if job.stage == "train" else [files.SPLIT]
        if not all((self.results / folder / name).exists() for name in (*needed, files.SPEC)):
            return None
        inputs = dict(job.inputs)
        for role, stored in files.read_json(self.results / folder / files.SPEC)["inputs"].items():
            if stored["root"] == "results" and stored["folder"] != inputs[role].folder:
                if not (found := self._stored(inputs[role], stored["folder"])):
                    return None
                inputs[role] = found
        code_digest = folder.rpartition("-")[2]
        return replace(job, folder=folder, inputs=inputs, code_digest=code_digest, after=[])

    def warning(self, runs: list[Job]) -> str | None:
        """`runs` are earlier ones whose successors are about to be trained."""
        seconds = sum(self.record(run.folder)["seconds"] for run in runs)
        if seconds <= GUARDED_SECONDS:
            return None
        return (
            f"The code has changed, which would train {len(runs)} finished "
            f"run{'s' * (len(runs) > 1)} again. They took {seconds / 3600:.1f} hours. Set "
            "on_code_change: retrain (--config on_code_change=retrain) to do that, or "
            "on_code_change: keep (--config on_code_change=keep) to keep the earlier code's models."
        )
