"""Records which runs each study, report and running workflow needs."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import BaseFileLock

from osrflow import files
from osrflow.errors import UserError
from osrflow.integrity import is_whole
from osrflow.locks import file_lock, is_locked
from osrflow.report_record import MODEL_FILES, ReportRecord

_STUDIES, _RUNNING = ".studies", ".running"


def claim_for_studies(report: Path, runs: Mapping[str, Iterable[str]]) -> None:
    for study, folders in runs.items():
        files.write_json(report / _STUDIES / f"{study}.json", sorted(folders))


def claimed_for_studies(report: Path, studies: Iterable[str]) -> dict[str, set[str]]:
    """The runs that each study needed when it was last planned."""
    paths = {study: report / _STUDIES / f"{study}.json" for study in studies}
    return {study: set(files.read_json_or(path, [])) for study, path in paths.items()}


def claim_while_running(results: Path, folders: Iterable[str]) -> BaseFileLock:
    """Jobs in a queue hold no lock of their own. The claim lasts as long as the returned lock."""
    path = results / _RUNNING / f"{uuid.uuid4().hex}.json"
    lock = file_lock(path.with_suffix(".lock"))
    lock.acquire()
    files.write_json(path, sorted(folders))
    return lock


def release(claim: BaseFileLock) -> None:
    Path(claim.lock_file).with_suffix(".json").unlink(missing_ok=True)
    claim.release()
    Path(claim.lock_file).unlink(missing_ok=True)


def _of_running_workflows(results: Path) -> Iterator[str]:
    for path in results.glob(f"{_RUNNING}/[!.]*.json"):
        if is_locked(path.with_suffix(".lock")):
            yield from files.read_json_or(path, [])  # it may have just ended


def is_being_built(report: Path) -> bool:
    return report.name in _of_running_workflows(report.parent)


def _of_report(report: Path) -> Iterator[str]:
    """Those of its latest plans, and those behind its page and its model, which may be older."""
    record = ReportRecord.read(report)
    yield from record.models
    for plan in report.glob(f"{_STUDIES}/[!.]*.json"):
        yield from _read(plan)
    if not record.models and (report / _STUDIES).exists() and (report / files.PAGE).exists():
        for cell in _read(report / files.REPORT_SPEC)["settings"]["cells"]:
            yield from cell.get("folders", {}).values()
    if MODEL_FILES[0] in record.checksums and (report / MODEL_FILES[0]).exists():
        evaluation = _read(report / files.DELIVERED / files.DECISION)["evaluation"]
        yield evaluation.rpartition("/")[0]


def _read(path: Path) -> Any:
    if not is_whole(path):
        raise UserError(
            f"{path} is missing or damaged, so it is not known which runs that report needs. "
            "Run its workflow again first."
        )
    return files.read_json(path)


def claimed_folders(results: Path) -> set[str]:
    reports = (folder for folder in results.iterdir() if folder.is_dir())
    return set(_of_running_workflows(results)).union(*map(_of_report, reports))
