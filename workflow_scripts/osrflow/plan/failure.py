"""What happens when jobs have failed: their messages, and a report of all that did not."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

_GOING_ON = "OSRFLOW_AFTER_FAILURE"
_PREFIX = "osrflow: "


def is_going_on() -> bool:
    """Whether this call was started by `go_on`."""
    return _GOING_ON in os.environ


def was_interrupted(workflow: Any) -> bool:
    scheduler = workflow.scheduler
    return bool(scheduler._user_kill or scheduler.running or list(scheduler.open_jobs))


def failed_outputs(workflow: Any) -> dict[str, str]:
    """By each failed job's declared output, its message."""
    jobs = [one for job in workflow.scheduler.failed for one in (job if job.is_group() else [job])]
    return {str(job.output): _message(Path(str(job.log))) for job in jobs}


def _message(log: Path) -> str:
    lines = log.read_text(errors="replace").splitlines() if log.is_file() else []
    ours = [line.removeprefix(_PREFIX) for line in lines if line.startswith(_PREFIX)]
    return ours[-1] if ours else f"a job has failed, and {log} has its output."


def go_on(workflow: Any) -> None:
    """Repeat the command without the failed jobs. Snakemake cannot change its graph midway."""
    print("Some jobs have failed. Going on without them.", file=sys.stderr)
    command, environment = [sys.executable, *sys.orig_argv[1:]], os.environ | {_GOING_ON: "1"}
    call = subprocess.Popen(command, cwd=workflow.workdir_init, env=environment)
    with suppress(KeyboardInterrupt):  # it gets the interrupt too, and needs time to stop its jobs
        call.wait()
    call.wait()
