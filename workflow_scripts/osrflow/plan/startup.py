"""The two calls that the Snakefile makes. A mistake in the config ends them with one plain line."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from osrflow.errors import UserError
from osrflow.plan.config import check_files
from osrflow.plan.plan import Invocation, Plan


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        sys.exit(f"osrflow: {error}")


def checked_config_file(workflow: Any) -> Path:
    path = Path(workflow.basedir) / "config.yaml"
    with _plain_errors():
        check_files([path, *map(Path, workflow.overwrite_configfiles or ())])
    return path


def make_plan(config: Mapping[str, Any], workflow: Any) -> Plan:
    with _plain_errors():
        plan = Plan(config, Path(workflow.basedir), Invocation(workflow))
    for notice in plan.notices():
        print(notice, file=sys.stderr)
    return plan
