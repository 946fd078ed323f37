"""Decides which failed jobs Snakemake submits again.

Snakemake has no setting for this, so one of its functions is wrapped.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from osrflow import files, run_folder


def spare_retries(workflow: Any, runs: Mapping[str, list[Path]]) -> None:
    """A run that got further keeps its retries, and one that diverged loses them.

    `runs` has, for each job's declared output, the runs that it may train or evaluate.
    """

    def steps(output: str) -> int:
        return sum(files.read_progress(run).get("step", 0) for run in runs[output])

    reached = {output: steps(output) for output in runs}
    handle_error = workflow.scheduler._handle_error

    def handle(job: Any, *arguments: Any, **options: Any) -> None:
        if job.restart_times and not job.is_group() and (output := str(job.output)) in runs:
            if any(map(run_folder.divergence, runs[output])):
                job.attempt = job.restart_times + 1
            elif steps(output) > reached[output]:
                reached[output], job.attempt = steps(output), job.attempt - 1
        handle_error(job, *arguments, **options)

    workflow.scheduler._handle_error = handle
