"""The jobs that fetch and prepare the config's data sets."""

from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.catalogue import FORMATS, Format
from osrflow.plan.checks import require_member
from osrflow.plan.job import Job, Jobs
from osrflow.plan.sources import local_sha256
from osrflow.plan.studies import Cell


class Datasets:
    def __init__(self, entries: Settings, jobs: Jobs, storage: dict[str, Path]) -> None:
        self.entries, self.jobs, self.storage = entries, jobs, storage
        self.prepared: dict[str, Job] = {}

    def title(self, name: str) -> str:
        return self.entries[name].get("title", name)

    def format(self, cell: Cell, setting: str = "dataset") -> Format:
        if (name := cell.settings[setting]) is None:
            raise UserError(f"benchmarks.{cell.benchmark}.dataset: this key is missing.")
        require_member(name, self.entries, cell.origins[setting], "data set")
        return FORMATS[self.entries[name]["format"]]

    def waits_for(self, cell: Cell) -> str | None:
        """Why the cell cannot run, if it cannot."""
        for setting in ("dataset", "unknown_dataset")[
            : 2 if cell.settings["unknown_dataset"] else 1
        ]:
            reader, name = self.format(cell, setting).reader, cell.settings[setting]
            if reader is None:
                return f"osrflow cannot read {self.title(name)} yet"
            if reader == "videos" and not self.entries[name].get("path"):
                return (
                    f"{self.title(name)} cannot be downloaded. Set datasets.{name}.path to a "
                    "folder of its videos, as files or as folders of frames, with a frames.csv "
                    "whose columns video, first and last say which frames hold the object"
                )
        return None

    def job(self, name: str) -> Job:
        if name not in self.prepared:
            self.prepared[name] = self._prepare(name)
        return self.prepared[name]

    def _prepare(self, name: str) -> Job:
        entry, key = self.entries[name], f"datasets.{name}.path"
        form, source, download = FORMATS[entry["format"]], None, None
        settings: Settings = {"reader": form.reader, "classes": form.classes}
        if form.reader == "videos":
            settings["side"] = entry.get("side", form.side)
        elif "side" in entry:
            raise UserError(f"datasets.{name}.side: only videos are resized.")
        if form.built_in:
            if entry.get("path"):
                raise UserError(
                    f"{key}: the format '{entry['format']}' is built in and takes no path."
                )
        elif entry.get("path"):
            source = Path(entry["path"]).expanduser()
            settings["sha256"] = local_sha256(source, settings, key, self.storage["cache"])
        elif entry.keys() >= {"urls", "sha256"}:
            source = self.storage["data"] / (
                PurePosixPath(urlsplit(entry["urls"][0]).path).name or name
            )
            settings["sha256"] = entry["sha256"]
            wanted = {"urls": entry["urls"], "sha256": entry["sha256"], "path_key": key}
            download = self.jobs.add(
                "download", f"downloads/{entry['format']}", wanted, {}, source=source, form=form
            )
        else:
            raise UserError(f"{key}: give a path, or both urls and sha256.")
        job = self.jobs.add(
            "prepare",
            f"datasets/{entry['format']}",
            settings,
            {},
            [("reader", str(form.reader))],
            source,
            form,
        )
        if download and job.source == source:
            job.wait_for(download)
        return job
