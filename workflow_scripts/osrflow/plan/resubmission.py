"""Decides which failed jobs Snakemake submits again.

Snakemake has no setting for either rule here, so both wrap one of its functions.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from osrflow import files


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
            if any((run / files.FAILURE).exists() for run in runs[output]):
                job.attempt = job.restart_times + 1
            elif steps(output) > reached[output]:
                reached[output], job.attempt = steps(output), job.attempt - 1
        handle_error(job, *arguments, **options)

    workflow.scheduler._handle_error = handle


def fail_preempted_jobs(workflow: Any) -> None:
    """The SLURM plugin waits for ever for a pre-empted job that the cluster does not requeue."""
    plugin: Any = sys.modules.get("snakemake_executor_plugin_slurm")
    if not (plugin and getattr(workflow.executor_settings, "no_requeue", False)):
        return
    query = plugin.query_job_status

    async def states(*arguments: Any) -> tuple[dict[str, str] | None, float | None]:
        found, seconds = await query(*arguments)
        for job, state in (found or {}).items():
            found[job] = "CANCELLED" if state == "PREEMPTED" else state
        return found, seconds

    plugin.query_job_status = states
