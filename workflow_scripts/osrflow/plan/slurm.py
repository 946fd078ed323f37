"""What osrflow adds to Snakemake's SLURM plugin, so that it copes with real sites.

The plugin has no settings for these things, so some of its functions are wrapped.
"""

import os
import shlex
import subprocess
import sys
import uuid
from collections.abc import AsyncIterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from osrflow.errors import UserError

_PLUGIN = "snakemake_executor_plugin_slurm"
_TRIAL_MINUTES = 10
# A job that waits for one of these reasons will never start.
_OVER_THE_TIME_LIMIT = (
    "PartitionTimeLimit",
    "QOSMaxWallDurationPerJobLimit",
    "AssocMaxWallDurationPerJobLimit",
)


def is_executor(workflow: Any) -> bool:
    return type(workflow.scheduler._executor).__module__ == _PLUGIN


def adapt_plugin(workflow: Any) -> None:
    if is_executor(workflow):
        _accept_any_gpu_model(sys.modules[_PLUGIN])
        _notice_every_end(sys.modules[_PLUGIN], workflow.scheduler._executor)


def _accept_any_gpu_model(plugin: Any) -> None:
    """The plugin refuses a hyphen, as in v100-32, so it is shown a placeholder."""
    gpu_options = plugin.set_gres_string

    def options(job: Any) -> str:
        if not (model := job.resources.get("gpu_model")):
            return gpu_options(job)
        masked = SimpleNamespace(resources=dict(job.resources.items(), gpu_model="GPU_MODEL"))
        return gpu_options(masked).replace("GPU_MODEL", shlex.quote(str(model)))

    plugin.set_gres_string = options


def _ask(executor: Any, *command: str) -> str | None:
    """The output of squeue or scancel, or None if SLURM did not answer."""
    if clusters := executor._submitted_job_clusters:
        command = (*command, f"--clusters={','.join(clusters)}")
    # Variables such as SQUEUE_PARTITION would hide jobs, which would then count as ended.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SQUEUE_", "SCANCEL_"))
    }
    try:
        return subprocess.check_output(command, env=environment, text=True, timeout=60)
    except subprocess.SubprocessError:
        return None


def _queued_states(executor: Any) -> dict[str, str] | None:
    """The state of each job that SLURM's controller remembers. Hopeless jobs are cancelled."""
    options = ("--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r")
    if (listing := _ask(executor, "squeue", f"--name={executor.run_uuid}", *options)) is None:
        return None
    states = {}
    for job, state, reason in (line.split("|", 2) for line in listing.splitlines() if "|" in line):
        states[job] = state
        if state == "PENDING" and reason in _OVER_THE_TIME_LIMIT:
            print(
                f"osrflow: job {job} asks for more time than the cluster allows ({reason}). "
                "Set max_runtime to the limit; a longer run then spans several jobs.",
                file=sys.stderr,
            )
            _ask(executor, "scancel", job)
    return states


def _notice_every_end(plugin: Any, executor: Any) -> None:
    """The plugin would wait for ever for a job that was purged, pre-empted or "CANCELLED by 1000",
    and for all jobs once a query has failed."""
    check_jobs, query = executor.check_active_jobs, plugin.query_job_status
    active: set[str] = set()

    def check(jobs: list[Any]) -> AsyncIterator[Any]:
        active.clear()
        active.update(job.external_jobid for job in jobs)
        return check_jobs(jobs)

    async def states(command: str, logger: Any) -> tuple[dict[str, str], float]:
        if (found := _queued_states(executor)) is None:
            return {}, 0  # the plugin asks about all of them again
        if purged := active - found.keys():
            accounted = (await query(command, logger))[0] or {}
            for job in purged:
                state = accounted.get(job, "COMPLETED").partition(" ")[0]
                # It has ended. If no record says how, Snakemake's check of its outputs will.
                found[job] = "COMPLETED" if state in ("PENDING", "RUNNING") else state
        for job, state in found.items():
            requeued = job not in purged and not executor.workflow.executor_settings.no_requeue
            if state == "PREEMPTED" and not requeued:
                found[job] = "CANCELLED"
        return found, 0

    executor.check_active_jobs, plugin.query_job_status = check, states


def run_like(job: Any, command: list[str], logs: Path) -> str:
    """Run a short command with a job's account, partition and GPU, and return its output."""
    plugin, workflow = sys.modules[_PLUGIN], job.dag.workflow
    executor = workflow.scheduler._executor
    logs.mkdir(parents=True, exist_ok=True)
    log = logs.absolute() / f"{uuid.uuid4().hex}.log"
    parameters = {
        "run_uuid": executor.run_uuid,
        "slurm_logfile": log,
        "comment_str": "gpu_trial",
        "account": next(executor.get_account_arg(job)),
        "partition": executor.get_partition_arg(job),
        "workdir": Path.cwd(),
    }
    sbatch = plugin.get_submit_command(job, parameters, workflow.executor_settings)
    minutes = min(_TRIAL_MINUTES, job.resources.runtime)
    done = subprocess.run(
        f"{sbatch}{plugin.set_gres_string(job)} --time={minutes} --wait",
        shell=True,
        input=f"#!/bin/sh\nexec {shlex.join(command)}\n",
        capture_output=True,
        text=True,
    )
    if done.returncode and not done.stdout.strip():  # sbatch printed no job id
        complaint = " ".join(done.stderr.split())
        raise UserError(
            f"cluster: SLURM refuses a job with a GPU ({complaint}). "
            "Check cluster.gpu_partition, gpu_type, account and qos, or set device: cpu."
        )
    return log.read_text(errors="replace") if log.exists() else done.stderr
