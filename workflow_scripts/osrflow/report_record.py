"""The record of the files that osrflow wrote into a report's folder. All others are the user's."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from osrflow import files
from osrflow.errors import UserError

MODEL_FILES = tuple(
    f"{files.DELIVERED}/{name}"
    for name in (files.MODEL, files.TRAINING_RECORD, files.FEATURES, files.DECISION)
)
PAGE_FILES = (files.PAGE, files.METRICS_TABLE, files.REPORT_SPEC)


def sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass
class ReportRecord:
    # By path in the folder. While a file is being replaced, it has its old and its new checksum.
    checksums: dict[str, list[str]] = field(default_factory=dict)
    built: str | None = None  # the digest of the report's settings and code
    models: dict[str, str | None] = field(default_factory=dict)  # see `models_behind`
    has_gaps: bool = False
    presumed: bool = False  # no record was found, so the files were told by the report's spec

    @classmethod
    def read(cls, report: Path) -> Self:
        if stored := files.read_json_or(report / files.REPORT_RECORD, {}):
            files.check_format(stored.pop("format"), report / files.REPORT_RECORD)
            return cls(**stored)
        names = _files_of_an_unrecorded_report(report)
        return cls({name: [] for name in names}, presumed=files.REPORT_SPEC in names)

    def write(self, report: Path) -> None:
        content = {"format": files.FORMAT_VERSION} | asdict(self)
        files.write_json(report / files.REPORT_RECORD, content)

    def is_as_written(self, report: Path, name: str) -> bool:
        return sha256(report / name) in self.checksums.get(name, [])

    def refuse_to_replace_others(self, report: Path, names: Iterable[str]) -> None:
        for name in names:
            path = report / name
            in_the_way = files.file_in_the_way(path.parent)
            is_ours = name in self.checksums or (self.presumed and name not in MODEL_FILES)
            if path.is_dir() or (os.path.lexists(path) and not is_ours):
                in_the_way = path
            if in_the_way:
                raise UserError(
                    f"name: osrflow did not write {in_the_way}, and will not replace it. "
                    "Move it, or give this report another folder with --config name=ANOTHER."
                )


def delivered_run(report: Path) -> str | None:
    """The run that the report's model is a copy of."""
    decision = files.read_json_or(report / files.DELIVERED / files.DECISION, {})
    found = re.fullmatch(r"(runs/[^/]+)/eval-[0-9a-f]+", str(decision.get("evaluation")))
    return found[1] if found else None


def _files_of_an_unrecorded_report(report: Path) -> list[str]:
    """Earlier versions kept no record, and one may get lost. Publishing sets these aside."""
    spec = files.read_json_or(report / files.REPORT_SPEC, {})
    names = []
    if spec.get("stage") == "report":
        names += [*PAGE_FILES, *_files_of_exhibits(report)]
    if delivered_run(report) or (names and spec["settings"]["delivery"]):
        names += MODEL_FILES
    return names


def _files_of_exhibits(report: Path) -> list[str]:
    page = report / files.PAGE
    text = page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    exhibits = set(re.findall(r'<article id="([^"]+)"', text))
    further_tables = {
        table.stem
        for table in report.glob("tables/*.tex")
        if table.with_suffix(".csv").exists()
        and table.stem.startswith(tuple(f"{exhibit}-" for exhibit in exhibits))
    }
    return [
        name
        for stem in sorted(exhibits | further_tables)
        for pattern in ("tables/{}.csv", "tables/{}.tex", "figures/{}.pdf", "figures/{}.png")
        if (report / (name := pattern.format(stem))).is_file()
    ]
