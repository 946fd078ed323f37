"""Records which runs each study needs, and finds the runs that none does."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from filelock import BaseFileLock, FileLock

from osrflow import files
from osrflow.locks import is_locked
from osrflow.plan.earlier_code import settings_of

_STUDIES, _RUNNING = ".studies", ".running"


def claim_for_studies(report: Path, runs: Mapping[str, Iterable[str]]) -> None:
    for study, folders in runs.items():
        files.write_json(report / _STUDIES / f"{study}.json", sorted(folders))


def claim_while_running(results: Path, runs: Iterable[str]) -> BaseFileLock:
    """Jobs in a queue hold no lock of their own. The claim lasts as long as the returned lock."""
    path = results / _RUNNING / f"{uuid.uuid4().hex}.json"
    lock = FileLock(path.with_suffix(".lock"))
    lock.acquire()
    files.write_json(path, sorted(runs))
    return lock


def release(claim: BaseFileLock) -> None:
    Path(claim.lock_file).with_suffix(".json").unlink(missing_ok=True)
    claim.release()
    Path(claim.lock_file).unlink(missing_ok=True)


def _claimed(results: Path) -> Iterator[str]:
    for path in results.glob(f"*/{_STUDIES}/[!.]*.json"):
        yield from files.read_json(path)
    for path in results.glob(f"*/{files.REPORT_SPEC}"):
        for cell in files.read_json(path)["settings"]["cells"]:
            yield from cell.get("folders", {}).values()
    for path in results.glob(f"{_RUNNING}/[!.]*.json"):
        if is_locked(path.with_suffix(".lock")):
            yield from files.read_json(path)


def unneeded_runs(results: Path) -> list[Path]:
    stored = {f"runs/{spec.parent.name}": spec for spec in results.glob(f"runs/[!.]*/{files.SPEC}")}
    claimed = set(_claimed(results))
    # An earlier code's model may yet be kept in place of a run that has not finished.
    awaited = {
        settings_of(run)
        for run in claimed
        if run.count("/") == 1 and not (results / run / files.MODEL).exists()
    }
    pending = [
        run
        for run in stored
        if run in claimed or settings_of(run) in awaited or is_locked(results / run / files.LOCK)
    ]
    needed = set()
    while pending:
        needed.add(run := pending.pop())
        parents = files.read_json(stored[run])["inputs"].values()
        pending += {parent["folder"] for parent in parents} & stored.keys() - needed
    return sorted(results / run for run in stored.keys() - needed)
