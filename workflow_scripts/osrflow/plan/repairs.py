"""Restores the files that no job makes again, from the copies that osrflow has of them."""

import filecmp
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from osrflow import files, run_folder
from osrflow.integrity import is_whole
from osrflow.plan.job import Job
from osrflow.plan.stored import Stored
from osrflow.report_record import delivered_run


def _restore(path: Path, copy: Path) -> None:
    if not is_whole(path) and is_whole(copy):
        with files.atomic(path) as partial:
            shutil.copyfile(copy, partial)
        print(f"{path} was missing or damaged, and is restored from {copy}.", file=sys.stderr)


def restore_runs(results: Path, report: Path) -> None:
    """Before planning, which must not take a run for untrained that can be made whole."""
    for model in results.glob(f"runs/*/{files.MODEL}"):
        _restore(model.with_name(files.TRAINING_RECORD), model.with_name(files.RECORD_COPY))
    if not (folder := delivered_run(report)):
        return
    run, copy = results / folder, report / files.DELIVERED
    # Either of the two files shows whether the copy is of this training or of an earlier one.
    for known, other in (
        (files.TRAINING_RECORD, files.MODEL),
        (files.MODEL, files.TRAINING_RECORD),
    ):
        comparable = is_whole(run / known) and is_whole(copy / known)
        if comparable and not is_whole(run / other) and filecmp.cmp(run / known, copy / known):
            _restore(run / other, copy / other)


def copy_records(runs: Iterable[Path]) -> None:
    """For a run whose record has lost its copy, or never had one."""
    for run in runs:
        if not is_whole(run / files.RECORD_COPY) and run_folder.is_trained(run):
            files.write_json(run / files.RECORD_COPY, run_folder.read_record(run))


def mend_side_files(jobs: Iterable[Job], stored: Stored) -> None:
    """Those that a job which has already run leaves to others: its spec, and a run's samples."""
    for job in jobs:
        folder = stored.folder(job)
        has_run = stored.output(job).exists() or (folder / files.SPEC).exists()
        if has_run and not is_whole(folder / files.SPEC):
            files.write_json(folder / files.SPEC, job.spec())
        if (samples := folder / files.SAMPLES).exists() and not is_whole(samples):
            samples.unlink()
            print(
                f"{samples} was damaged. Reports go without its pictures, unless the run is "
                f"trained again: --config retrain={folder.name}",
                file=sys.stderr,
            )
