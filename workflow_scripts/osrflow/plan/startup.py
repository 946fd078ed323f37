"""The calls that the Snakefile makes. A mistake in the config ends them with one plain line."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from osrflow import layout
from osrflow.errors import UserError, disk_errors_explained
from osrflow.plan import failure, resubmission, slurm
from osrflow.plan.arguments import check_arguments, names_as_typed
from osrflow.plan.config import check_files
from osrflow.plan.given import read_given
from osrflow.plan.invocation import Invocation
from osrflow.plan.launcher import isolate_pip
from osrflow.plan.plan import Plan
from osrflow.plan.shared_outputs import keep_outputs_until_replaced
from osrflow.plan.tasks import SavedTasks, Tasks
from osrflow.plan.unused import refuse_unused_on_machine

_MOST_MESSAGES = 10


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        with disk_errors_explained():
            yield
    except UserError as error:
        sys.exit(f"osrflow: {error}")


def config_files(workflow: Any) -> list[Path]:
    """The workflow's own, and over it that of the working folder."""
    if workflow.remote_exec:
        return []
    found = [
        path for path in (layout.WORKFLOW / "config.yaml", Path("config.yaml")) if path.exists()
    ]
    paths = list(dict.fromkeys(path.resolve() for path in found))
    with _plain_errors():
        check_arguments(sys.argv[1:])
        check_files([*paths, *map(Path, workflow.overwrite_configfiles or ())])
    return paths


def make_plan(config: Mapping[str, Any], workflow: Any) -> Tasks:
    keep_outputs_until_replaced()
    tasks = (
        SavedTasks(Path(os.environ["OSRFLOW_TASKS"]))
        if workflow.remote_exec
        else _new_plan(config, workflow)
    )
    if not os.access(Path.home(), os.W_OK):
        # Even `conda info` fails where it cannot make its cache folder.
        home = (tasks.cache / "home").absolute()
        os.environ.setdefault("XDG_CACHE_HOME", str(home))
        os.environ.setdefault("MPLCONFIGDIR", str(home / "matplotlib"))
    return tasks


def _new_plan(config: Mapping[str, Any], workflow: Any) -> Plan:
    with _plain_errors():
        config = {**config, **names_as_typed(sys.argv[1:], config)}
        plan = Plan(config, Invocation(workflow), read_given(workflow))
    plan.default_resources = plan.invocation.default_resources
    if plan.invocation.conda:
        isolate_pip()
    if gpus := plan.invocation.local_gpus:
        workflow.register_resource("gpu_slot", gpus)
    for notice in plan.notices():
        print(notice, file=sys.stderr)
    return plan


def start(plan: Plan, workflow: Any) -> None:
    with _plain_errors():
        if workflow.touch:
            raise UserError(
                "--touch: osrflow goes by settings, code and contents, and never by a file's time. "
                "To keep models after a change of code, add --config on_code_change=keep."
            )
        refuse_unused_on_machine(plan.config, plan.invocation)
        plan.start()
    runs = {
        str(plan.output(job)): list(map(plan.folder, job.nested or [job.inputs.get("run", job)]))
        for job in plan.jobs.values()
    }
    resubmission.spare_retries(workflow, runs)
    if plan.invocation.on_cluster:
        slurm.adapt_plugin(workflow)
        # Cluster jobs need no config, and would fail on a file that is being edited.
        workflow.config_settings.configfiles, workflow.config_settings.config_args = [], None


def fail(plan: Plan, workflow: Any) -> None:
    if failure.was_interrupted(workflow):
        plan.clean_up()
        return
    messages = failure.failed_outputs(workflow)
    with _plain_errors():
        goes_on = plan.note_failures(messages)
    if goes_on:
        failure.go_on(workflow)
    plan.clean_up()
    for message in list(dict.fromkeys(messages.values()))[:_MOST_MESSAGES]:
        print(f"osrflow: {message}", file=sys.stderr)
    if not failure.is_going_on():
        print(plan.words_after_failure(goes_on), file=sys.stderr)
