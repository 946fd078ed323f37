"""The jobs that fetch and prepare the config's data sets."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from osrflow.data.layouts.listing import UNKNOWN
from osrflow.data.survey import sha256_of
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.catalogue import FORMATS, Format
from osrflow.plan.checks import require_member
from osrflow.plan.job import Job, Jobs
from osrflow.plan.plugins import of_kind
from osrflow.plan.sources import describe_local
from osrflow.plan.studies import Cell

_RESIZED = ("videos", "images", "aircraft")


def downloads_of(entry: Settings) -> list[Settings]:
    if entry.keys() >= {"urls", "sha256"}:
        return [{"urls": entry["urls"], "checksum": entry["sha256"]}]
    return [{"urls": file["urls"], "checksum": file["md5"]} for file in entry.get("files", [])]


def pinned_sha256(entry: Settings) -> str | None:
    """What identifies the official copy."""
    checksums = sorted(download["checksum"] for download in downloads_of(entry))
    return sha256_of(checksums) if len(checksums) > 1 else next(iter(checksums), None)


class Datasets:
    def __init__(self, config: Settings, jobs: Jobs, storage: dict[str, Path]) -> None:
        self.entries, self.exclude = config["datasets"], config.get("exclude", [])
        self.jobs, self.storage = jobs, storage
        self.plugins, self.defaults = of_kind(config["plugins"], "dataset"), config["defaults"]
        self.prepared: dict[str, Job] = {}

    def title(self, name: str) -> str:
        return self.entries[name].get("title", name)

    def _entry(self, cell: Cell, setting: str) -> Settings:
        if (name := cell.settings[setting]) is None:
            raise UserError(f"benchmarks.{cell.benchmark}.dataset: this key is missing.")
        require_member(name, self.entries, cell.origins[setting], "data set")
        return self.entries[name]

    def format(self, cell: Cell, setting: str = "dataset") -> Format:
        self._entry(cell, setting)
        return self.job(cell.settings[setting]).data

    def waits_for(self, cell: Cell) -> str | None:
        """Why the cell cannot run, if it cannot."""
        entry, name = self._entry(cell, "dataset"), cell.settings["dataset"]
        if entry["format"] == "videos" and not entry.get("path"):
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
        entry = self.entries[name]
        key = entry.get("path_key", f"datasets.{name}.path")
        plugin, source, downloads = self.plugins.get(entry["format"]), None, []
        form = (plugin and plugin.form) or FORMATS[entry["format"]]
        settings: Settings = {"reader": form.reader, "classes": form.classes}
        hints: Settings = {}
        if plugin:
            settings |= plugin.own_settings(self.defaults) | {"side": form.side, "plugin": True}
        if form.reader in _RESIZED:
            form = replace(form, side=entry.get("side", form.side))
            settings["side"] = form.side
        elif "side" in entry:
            raise UserError(
                f"datasets.{name}.side: the format '{entry['format']}' has a fixed size."
            )
        if form.reader == "images":
            settings["copies"] = entry.get("copies", "similar")
        if form.built_in:
            if entry.get("path"):
                raise UserError(
                    f"{key}: the format '{entry['format']}' is built in and takes no path."
                )
        elif entry.get("path"):
            source = Path(entry["path"]).expanduser()
            hints = {"exclude": self._excluded(source)} if form.reader == "images" else {}
            local = describe_local(source, settings | hints, key, self.storage["cache"])
            settings["sha256"] = local["sha256"]
            form = _as_found(form, local.get("counts", {}))
        elif form.reader == "images":
            raise UserError(
                f"{key}: give a folder of class folders, a zip or tar of them, or a CSV."
            )
        elif downloads_of(entry):
            downloads = self._downloads(name, form, key)
            settings["sha256"], source = pinned_sha256(entry), downloads[0].source
            source = source.parent if source and len(downloads) > 1 else source
        elif not plugin:
            raise UserError(f"{key}: give a path, or both urls and sha256.")
        used = [("reader", form.reader), *[("layout", form.reader)] * form.has_layout]
        job = self.jobs.add(
            "prepare", f"datasets/{entry['format']}", settings, {}, used, source, form
        )
        if job.source == source:
            job.hints.update(hints)
            for download in downloads:
                job.wait_for(download)
        return job

    def _excluded(self, source: Path) -> list[str]:
        """The workflow's own folders may lie among the images, as with images=data."""
        own = (self.storage["data"] / "weights", self.storage["results"], self.storage["cache"])
        inside = (path.resolve() for path in own if source.resolve() in path.resolve().parents)
        return list(
            dict.fromkeys(
                [*self.exclude, *(path.relative_to(source.resolve()).as_posix() for path in inside)]
            )
        )

    def _downloads(self, name: str, form: Format, key: str) -> list[Job]:
        entry, jobs = self.entries[name], []
        wanted = downloads_of(entry)
        folder = self.storage["data"] / (name if len(wanted) > 1 else "")
        share = replace(form, archive_bytes=form.archive_bytes // len(wanted))
        for file in wanted:
            target = folder / (PurePosixPath(urlsplit(file["urls"][0]).path).name or name)
            settings, prefix = file | {"path_key": key}, f"downloads/{entry['format']}"
            jobs.append(self.jobs.add("download", prefix, settings, {}, source=target, form=share))
        return jobs


def _as_found(form: Format, counts: dict[str, list[int]]) -> Format:
    if not counts:
        return form
    sized = replace(
        form,
        images=sum(map(sum, counts.values())),
        training_images=sum(train for train, _, _ in counts.values()),
    )
    if form.reader != "images":
        return sized
    trained = sum(bool(train) and name != UNKNOWN for name, (train, _, _) in counts.items())
    return replace(
        sized, classes=trained, counts=tuple((name, a, b, c) for name, (a, b, c) in counts.items())
    )
