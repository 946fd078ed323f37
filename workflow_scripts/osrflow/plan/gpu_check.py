"""Tries the GPU once, where training will run, before the first job starts."""

import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from osrflow.errors import UserError
from osrflow.plan import slurm
from osrflow.plan.launcher import Launcher

_SUCCESS, _REFUSAL = "The GPU works", "osrflow: "


def _needs_gpu(job: Any) -> bool:
    """The timing for `plan` is as short as a trial, and fails with the same words."""
    return job.rule.name != "measure" and "--device=cuda" in shlex.split(
        job.params.get("command", "")
    )


def check_gpu(launcher: Launcher) -> None:
    """The first job that needs a GPU lends its environment and its place in the cluster."""
    workflow = launcher.invocation.workflow
    job = next(filter(_needs_gpu, workflow.dag.needrun_jobs()), None)
    if job is None or workflow.touch:
        return
    python = Path(job.conda_env.address, "bin/python") if launcher.invocation.conda else None
    command = launcher.stage_command("gpu", str(python or sys.executable))
    if not launcher.invocation.on_cluster:
        done = subprocess.run(command, capture_output=True, text=True)
        output = done.stdout + done.stderr
    elif slurm.is_executor(workflow):
        output = slurm.run_like(job, command, launcher.storage["results"] / "logs/gpu")
    else:
        return  # on another kind of cluster, each job tries its own GPU
    print(_verdict(output), file=sys.stderr)


def _verdict(output: str) -> str:
    lines = output.strip().splitlines() or ["it printed nothing"]
    for line in lines:
        if line.startswith(_SUCCESS):
            return line
        if line.startswith(_REFUSAL):
            raise UserError(line.removeprefix(_REFUSAL))
    raise UserError(f"device: the trial of the GPU did not finish: {lines[-1]}")
