"""List the runs that no study's latest plan needs. Parents and live runs are spared."""

import shutil
import uuid
from argparse import ArgumentParser
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from osrflow import files
from osrflow.errors import UserError
from osrflow.plan.claims import unneeded_runs
from osrflow.plan.config import check_files
from osrflow.plan.overview import size_in_words


def _configured_results() -> Path:
    config: files.Settings = {}
    if (path := Path("config.yaml")).exists():
        check_files([path])
        config = yaml.safe_load(path.read_bytes()) or {}
    return Path((config.get("storage") or {}).get("results", "results"))


def _delete(run: Path) -> None:
    """Renamed first: no half-deleted run may seem finished, and NFS keeps an open lock file."""
    try:
        with FileLock(run / files.LOCK, blocking=False):
            doomed = run.rename(run.with_name(f"{files.PARTIAL_PREFIX}{uuid.uuid4().hex}"))
    except Timeout:
        raise UserError(f"{run} has just begun to train, and is left. Run gc again.") from None
    shutil.rmtree(doomed)


def main(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("--results", type=Path, help="default: storage.results in ./config.yaml")
    parser.add_argument("--delete", action="store_true", help="delete the listed runs")
    options = parser.parse_args(arguments)
    results = (options.results or _configured_results()).expanduser()
    if not (results / "runs").is_dir():
        raise UserError(f"{results} holds no runs. Name the results folder with --results.")
    runs, total = unneeded_runs(results), 0
    for run in runs:
        total += (size := sum(path.stat().st_size for path in run.rglob("*") if path.is_file()))
        state = "trained" if (run / files.MODEL).exists() else "unfinished"
        print(f"{size_in_words(size):>10}  {state:10}  {run}")
        if options.delete:
            _delete(run)
    summary = f"{len(runs)} run{'s' * (len(runs) != 1)}, {size_in_words(total)}"
    if not runs:
        print("Every run is needed.")
    else:
        print(f"Deleted {summary}." if options.delete else f"{summary}. --delete deletes them.")
