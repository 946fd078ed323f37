"""The jobs that fetch and prepare the config's data sets."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from osrflow.data.layouts import manifest
from osrflow.data.layouts.listing import UNKNOWN, some
from osrflow.data.survey import sha256_of
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.parts import module_name
from osrflow.plan.catalogue import FORMATS, Format
from osrflow.plan.checks import require_member
from osrflow.plan.image_summary import summary
from osrflow.plan.job import Job, Jobs
from osrflow.plan.plugins import of_kind
from osrflow.plan.sources import survey_local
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
        self.local_files: dict[str, list[str]] = {}  # by the key that names them in the config
        self._found: dict[str, Settings] = {}  # the description of each local data set
        self._unknown_sets: set[str] = set()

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

    def unknown_job(self, name: str, known: str) -> Job:
        """Where either set is a user's own, the copies of known images are left out."""
        alone, inputs = self.job(name), {"known": self.job(known)}
        if alone.data.reader != "images":
            if inputs["known"].data.reader != "images":
                return alone
            settings = {"reader": "without_copies", "copies": inputs["known"].settings["copies"]}
            inputs["dataset"], used = alone, [("reader", "without_copies")]
            job = self.jobs.add("prepare", "datasets/unknown", settings, inputs, used)
            job.hints.update(self.names_hint([job]))
            return job
        self._unknown_sets.add(name)
        used = [("reader", "images"), ("layout", "images")]
        job = self.jobs.add(
            "prepare", "datasets/images", alone.settings, inputs, used, alone.source, alone.data
        )
        if job.source == alone.source:
            job.hints.update(alone.hints | self.names_hint([job]))
        return job

    def names_hint(self, data: Iterable[Job]) -> Settings:
        """For a job whose notes quote the names of a user's images, which are in no digest."""
        sources = {job.source for one in data for job in one.lineage()}
        own = (name for name in self._image_sets() if self._source(name) in sources)
        names = sorted({self._survey_images(name)["names"] for name in own})
        return {"names": names} if names else {}

    def summaries(self) -> list[str]:
        """What was understood of the user's own images and videos."""
        lines = []
        for name, job in self.prepared.items():
            if job.data.reader == "images":
                path, unknown = self.entries[name]["path"], name in self._unknown_sets
                lines.append(summary(self._key(name), path, self._found[name], unknown))
            elif job.data.reader == "videos":
                lines += self._found[name]["remarks"]
        return lines

    def _key(self, name: str) -> str:
        return self.entries[name].get("path_key", f"datasets.{name}.path")

    def _image_sets(self) -> list[str]:
        entries = self.entries.items()
        return [
            name for name, entry in entries if entry["format"] == "images" and entry.get("path")
        ]

    def _source(self, name: str) -> Path:
        return Path(self.entries[name]["path"]).expanduser()

    def _survey(self, name: str, settings: Settings) -> Settings:
        if name not in self._found:
            key = self._key(name)
            self._found[name], self.local_files[key] = survey_local(
                self._source(name), settings, key, self.storage["cache"]
            )
        return self._found[name]

    def _image_hints(self, name: str) -> Settings:
        """The checksum covers all that these decide."""
        source, columns = self._source(name).resolve(), self.entries[name].get("columns")
        # Downloaded weights may lie among the images, as with images=data.
        weights = (self.storage["data"] / "weights").resolve()
        ours = [str(weights)] if source in weights.parents else []
        hints = {"columns": columns, "all_unknown": self._key(name) == "unknown_images"}
        return {"exclude": [*self.exclude, *ours]} | {k: hint for k, hint in hints.items() if hint}

    def _survey_images(self, name: str) -> Settings:
        # An archive's listing is remembered, and other code may understand it otherwise.
        code = self.jobs.code.digest_of([module_name("layout", "images")])
        return self._survey(name, {"reader": "images", "code": code} | self._image_hints(name))

    def _refuse_unused(self, name: str) -> None:
        """`exclude` serves all sets of images, and `columns` both `images` and `unknown_images`."""
        unmatched = set(self.exclude)
        for other in (name, *self._image_sets()):
            if unmatched:
                unmatched -= set(self._survey_images(other)["excluded"])
        found = self._survey_images(name)
        if unmatched:
            raise UserError(
                f"exclude: nothing matches {some(map(repr, unmatched))}. Give a list of classes, "
                f'or of paths inside {self._source(name)}, as in ["rose", "tulip/a, b.jpg", '
                f'"*/masks"]. Its classes: {some(found["counts"])}.'
            )
        columns = self.entries[name].get("columns")
        if columns and not any(
            self._survey_images(other)["version"] == manifest.VERSION
            for other in (name, *self._image_sets())
            if self.entries[other].get("columns") == columns
        ):
            raise UserError(
                "\n  ".join([f"columns: {self._source(name)} has no manifest.", *found["remarks"]])
            )

    def _prepare(self, name: str) -> Job:
        entry, key = self.entries[name], self._key(name)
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
        elif misplaced := entry.keys() & {"copies", "columns"}:
            raise UserError(f"datasets.{name}.{min(misplaced)}: only the format images has it.")
        if form.built_in:
            if entry.get("path"):
                raise UserError(
                    f"{key}: the format '{entry['format']}' is built in and takes no path."
                )
        elif entry.get("path"):
            source = self._source(name)
            if form.reader == "images":
                hints, found = self._image_hints(name), self._survey_images(name)
                self._refuse_unused(name)
            else:
                found = self._survey(name, settings)
            settings["sha256"] = found["sha256"]
            form = _as_found(form, found)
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
            job.hints.update(hints | self.names_hint([job]))
            for download in downloads:
                job.wait_for(download)
        return job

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


def _as_found(form: Format, found: Settings) -> Format:
    if not (counts := found.get("counts")):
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
        sized,
        classes=trained,
        counts=tuple((name, a, b, c) for name, (a, b, c) in counts.items()),
        remarks=tuple(found["remarks"]),
    )
