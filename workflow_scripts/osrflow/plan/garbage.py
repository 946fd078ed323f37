"""Finds the stored runs that nothing needs, and the files in them that osrflow wrote."""

import re
from collections.abc import Iterator
from pathlib import Path

from osrflow import files, run_folder
from osrflow.locks import is_locked
from osrflow.plan.builder import describe_run
from osrflow.plan.claims import claimed_folders
from osrflow.plan.earlier_code import settings_of
from osrflow.plan.job import settings_digest

# The spec goes last, so that a run whose deletion was interrupted is listed again.
_RUN_FILES = (
    *(files.DONE, files.MODEL, files.TRAINING_RECORD, files.RECORD_COPY, files.SAMPLES),
    *(*files.CHECKPOINTS, files.PROGRESS, files.FAILURE, files.SPEC),
)


def is_own_run(run: Path) -> bool:
    """Whether the folder's spec gives the folder's name, as no copy's or stranger's does."""
    if run.is_symlink() or not re.search(r"-[0-9a-f]{10}-[0-9a-f]{10}$", run.name):
        return False
    spec = files.read_json_or(run / files.SPEC, {})
    if (spec.get("stage"), spec.get("format")) != ("train", files.FORMAT_VERSION):
        return False
    inputs = {role: job["folder"] for role, job in spec["inputs"].items()}
    data = Path(inputs["dataset"]).name.rsplit("-", 2)[0]
    by_settings = settings_digest(
        spec["settings"], {role: settings_of(folder) for role, folder in inputs.items()}
    )
    name = f"{data}-{describe_run(spec['settings'])}-{by_settings}-"
    return bool(re.fullmatch(re.escape(name) + "[0-9a-f]{10}", run.name))


def own_files(run: Path) -> Iterator[Path]:
    """In an order of deletion in which no half-deleted run seems finished."""
    for folder in (*run_folder.evaluation_folders(run), run):
        yield from folder.glob(f"{files.PARTIAL_PREFIX}*")
        if folder == run:
            replaced = filter(run_folder.REPLACED.fullmatch, (path.name for path in run.iterdir()))
            names = (*replaced, *_RUN_FILES)
        else:
            names = (*files.EVALUATION_FILES, files.SPEC)
        yield from filter(Path.is_file, (folder / name for name in names))


def unneeded_runs(results: Path) -> list[Path]:
    stored = {f"runs/{run.name}": run for run in results.glob("runs/[!.]*") if run.is_dir()}
    linked = {f"runs/{run.resolve().name}" for run in stored.values() if run.is_symlink()}
    claimed = claimed_folders(results) | linked
    # An earlier code's model may yet be kept in place of a run that has not finished.
    awaited = {
        settings_of(run)
        for run in claimed
        if run.count("/") == 1 and not run_folder.is_trained(results / run)
    }
    own = {folder for folder, run in stored.items() if is_own_run(run)}
    pending = [
        run
        for run in own
        if run in claimed or settings_of(run) in awaited or is_locked(stored[run] / files.LOCK)
    ]
    needed = set()
    while pending:
        needed.add(run := pending.pop())
        parents = files.read_json(stored[run] / files.SPEC)["inputs"].values()
        pending += {parent["folder"] for parent in parents} & own - needed
    return sorted(stored[run] for run in own - needed)
