"""The runs that `retrain` names. After an interruption, the same command goes on with them."""

import sys
from collections.abc import Iterable
from pathlib import Path

from osrflow import files, run_folder
from osrflow.errors import UserError
from osrflow.locks import file_lock, is_locked
from osrflow.plan.earlier_code import matches
from osrflow.plan.job import Job


class Retraining:
    def __init__(self, patterns: list[str], on_command_line: bool, report: Path) -> None:
        if patterns and not on_command_line:
            raise UserError(
                "retrain: in a file it would train these runs again at every call. "
                "Give it on the command line: --config retrain=RUN."
            )
        self.patterns, self.results = patterns, report.parent
        self._path = report / ".retraining.json"

    def _begun(self) -> list[str]:
        return files.read_json_or(self._path, [])

    def _is_spoilt(self, run: Job) -> bool:
        folder = self.results / run.folder
        return bool(run_folder.damage(folder) or run_folder.divergence(folder))

    def choose(self, runs: list[Job], of_earlier_code: Iterable[Job]) -> set[Job]:
        known = [*runs, *of_earlier_code]
        for pattern in self.patterns:
            if not any(matches(run.folder, [pattern]) for run in known):
                raise UserError(f"retrain: '{pattern}' is not among the runs of these studies.")
        named, begun = {run for run in runs if matches(run.folder, self.patterns)}, self._begun()
        resumed = {run for run in named if run.folder in begun and not self._is_spoilt(run)}
        if resumed:
            print("retrain: going on with what an unfinished call began.", file=sys.stderr)
        return named - resumed

    def begin(self, run: Job) -> None:
        folder = self.results / run.folder
        if folder.exists() and not is_locked(folder / files.LOCK):  # else it is being trained now
            with file_lock(folder / files.LOCK):
                run_folder.set_aside(folder)
        files.write_json(self._path, [*self._begun(), run.folder])

    def end(self, awaited: Iterable[Job], failed: Iterable[Job] = ()) -> None:
        """The next `retrain` starts anew, unless the same command has more to do for its runs.

        `awaited` are the runs that the report needs, and `failed` the jobs that have failed.
        """
        begun = set(self._begun())
        sound = {run.folder for run in awaited if run.folder in begun and not self._is_spoilt(run)}
        used = {
            one.folder
            for job in failed
            for one in (*job.lineage(), *job.nested)
            if one.folder in begun and not self._is_spoilt(one)
        }
        if not used and all(run_folder.is_trained(self.results / folder) for folder in sound):
            self._path.unlink(missing_ok=True)
