"""Which jobs a report must go without, so that a failed one costs only its own cells."""

from pathlib import Path

from osrflow import files, run_folder
from osrflow.plan.job import Job
from osrflow.plan.stored import Stored

_FAILURES = ".failed.json"


def read_failures(report: Path) -> dict[str, str]:
    """By the folder of each job that failed when it was last tried, its message."""
    return files.read_json_or(report / _FAILURES, {})


def write_failures(report: Path, failures: dict[str, str]) -> None:
    if failures:
        files.write_json(report / _FAILURES, failures)
    else:
        (report / _FAILURES).unlink(missing_ok=True)


class Gaps:
    def __init__(self, stored: Stored, failures: dict[str, str], may_train: bool) -> None:
        self.stored, self.failures, self.may_train = stored, failures, may_train
        self.found = False

    def leaves_out(self, job: Job) -> str | None:
        """As `reason`, for a job of the report, which then has a gap."""
        reason = self.reason(job)
        self.found |= bool(reason)
        return reason

    def reason(self, job: Job) -> str | None:
        """Why the job's result cannot be had, as a sentence without its full stop."""
        if reason := self._own_reason(job):
            return reason.removesuffix(".")
        if self.stored.finished(job):
            return None
        # A run waits for the checks of all its evaluations, but needs only its weights.
        waits = [other for other in job.after if job.stage != "train" or other.stage == "download"]
        return next(filter(None, map(self.reason, [*job.inputs.values(), *waits])), None)

    def _own_reason(self, job: Job) -> str | None:
        folder = self.stored.folder(job)
        if job.stage == "train" and (
            reason := run_folder.divergence(folder) or run_folder.damage(folder)
        ):
            return reason
        if self.stored.finished(job):
            return None
        if job.folder in self.failures:
            return f"{job.folder} failed: {self.failures[job.folder]}"
        trains = job.stage == "deliver" or (
            job.stage == "train" and not run_folder.is_trained(folder)
        )
        return "some runs have not finished" if trains and not self.may_train else None
