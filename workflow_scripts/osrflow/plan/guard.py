"""Says which finished runs an upgrade or an edit would train again, and why, before it does."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from osrflow import files, run_folder
from osrflow.data.layouts.listing import some
from osrflow.plan import claims
from osrflow.plan.builder import Builder
from osrflow.plan.code import digest
from osrflow.plan.earlier_code import matches
from osrflow.plan.job import Job
from osrflow.report_record import delivered_run

GUARDED_SECONDS = 3600
DELIVERED_MODEL = "delivered model"  # it stands for a study, whose runs are the candidates'
_PLANNED_BY = ".planned-by.json"
_INPUTS_IN_WORDS = {"dataset": "the images, classes or splits found in the data"}


class Guard:
    def __init__(self, builder: Builder, report: Path, needed: Mapping[str, list[Job]]) -> None:
        """`needed` has the runs of each study."""
        self._builder, self._report, self._needed = builder, report, needed
        self._planned_by = files.read_json_or(report / _PLANNED_BY, {})
        self._claimed = claims.claimed_for_studies(report, needed)
        self._delivered = delivered_run(report)

    def record_plan(self) -> None:
        """From now on, other settings are the user's wish and no upgrade's doing."""
        folders = {study: [run.folder for run in runs] for study, runs in self._needed.items()}
        claims.claim_for_studies(self._report, folders)
        planned_by = dict.fromkeys(folders, self._builder.jobs.code.own_digest)
        files.write_json(self._report / _PLANNED_BY, self._planned_by | planned_by)

    def outdated(self, runs: Iterable[Job]) -> dict[str, str]:
        """By the folder of each finished run that one of these would replace: why."""
        runs, retrain = set(runs), self._builder.config["retrain"]
        candidates = self._needed.get(DELIVERED_MODEL, [])
        return {
            folder: reason
            for folder, run, reason in (*self._of_other_code(runs), *self._of_other_settings(runs))
            if not (matches(folder, retrain) or matches(run.folder, retrain))
            # Only one candidate is trained, and the last winner is the likeliest.
            if run not in candidates or self._delivered in (None, folder)
        }

    def _of_other_code(self, runs: set[Job]) -> Iterator[tuple[str, Job, str]]:
        for run, earlier in self._builder.replaced.items():
            if run in runs:
                then = self._builder.earlier.record(earlier.folder).get("code", {})
                changes = self._builder.jobs.revisions.changes(then.get("parts", {}), run.versions)
                yield earlier.folder, run, " and ".join(changes) or "other code trained them"

    def _of_other_settings(self, runs: set[Job]) -> Iterator[tuple[str, Job, str]]:
        """The runs that other code planned for a study, where it now has new ones of that seed."""
        builder = self._builder
        in_use = {*builder.jobs, *(earlier.folder for earlier in builder.replaced.values())}
        for study, claimed in self._claimed.items():
            if self._planned_by.get(study) == builder.jobs.code.own_digest:
                continue
            new = [run for run in self._needed[study] if run in runs and run.folder not in claimed]
            for folder in sorted(claimed - in_use):
                path = builder.storage["results"] / folder
                spec = files.read_json_or(path / files.SPEC, {})
                differences = {run: _differences(spec, run.spec()) for run in new}
                alike = [run for run in new if "seed" not in differences[run]]
                if alike and run_folder.is_trained(path):
                    run = min(alike, key=lambda run: len(differences[run]))
                    what = ", ".join(differences[run]) or "their name"
                    yield folder, run, f"they are now planned differently in {what}"

    def notices(self, runs: Iterable[Job]) -> list[str]:
        names: dict[str, list[str]] = {}
        for folder, reason in self.outdated(runs).items():
            names.setdefault(reason, []).append(folder.removeprefix("runs/"))
        return [f"Outdated runs, since {reason}: {some(names[reason])}." for reason in names]

    def warning(self, runs: Iterable[Job]) -> str | None:
        """What to ask the user before these runs are trained, if anything."""
        builder = self._builder
        if builder.config["on_code_change"] == "retrain":
            return None
        folders = self.outdated(runs)
        seconds = sum(builder.earlier.record(folder).get("seconds", 0) for folder in folders)
        if seconds <= GUARDED_SECONDS:
            return None
        warning = (
            f"The code has changed, which would train {len(folders)} finished "
            f"run{'s' * (len(folders) > 1)} again. They took {seconds / 3600:.1f} hours. Set "
            "on_code_change: retrain (--config on_code_change=retrain) to do that"
        )
        if any(earlier.folder in folders for earlier in builder.replaced.values()):
            return (
                f"{warning}, or on_code_change: keep (--config on_code_change=keep) to keep the "
                "earlier code's models."
            )
        return f"{warning}, or restore the settings or data that they had."


def _differences(then: files.Settings, now: files.Settings) -> list[str]:
    """The settings and inputs in which two runs' specs differ."""

    def digests(spec: files.Settings) -> dict[str, str]:
        inputs = {role: job["settings"] for role, job in spec.get("inputs", {}).items()}
        return {key: digest(value) for key, value in (spec.get("settings", {}) | inputs).items()}

    keys = {key for key, _ in digests(then).items() ^ digests(now).items()}
    return [_INPUTS_IN_WORDS.get(key, key) for key in sorted(keys)]
