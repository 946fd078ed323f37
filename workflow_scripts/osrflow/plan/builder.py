"""Builds the chain of jobs behind each cell. Cells that need the same job share it."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from osrflow import files
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.parts import module_name
from osrflow.plan import recipes
from osrflow.plan.catalogue import FORMATS, Format
from osrflow.plan.checks import require_member
from osrflow.plan.code import Code, digest
from osrflow.plan.job import Job
from osrflow.plan.sources import local_sha256
from osrflow.plan.studies import Cell

_SHORT_NAMES = {"label_smoothing": "ls", "mixup": "mu", "cutmix": "cm"}


class Builder:
    def __init__(self, config: Settings, code: Code, storage: dict[str, Path]) -> None:
        self.config, self.code, self.storage = config, code, storage
        self.jobs: dict[str, Job] = {}
        self.datasets: dict[str, Job] = {}

    def _add(
        self,
        stage: str,
        prefix: str,
        output: str,
        settings: Settings,
        inputs: dict[str, Job],
        parts: Iterable[tuple[str, str]] = (),
        **extra: Any,
    ) -> Job:
        modules = [f"osrflow.stages.{stage}", *(module_name(*part) for part in parts)]
        by_settings = digest(
            [settings, {name: job.settings_digest for name, job in inputs.items()}]
        )
        by_code = digest(
            [self.code.digest_of(modules), {name: job.code_digest for name, job in inputs.items()}]
        )
        # A folder inside a run has one digest, which keeps paths short.
        suffix = (
            digest([by_settings, by_code]) if prefix.count("/") > 1 else f"{by_settings}-{by_code}"
        )
        root = "cache" if stage == "prepare" else "results"
        job = Job(
            stage,
            root,
            f"{prefix}-{suffix}",
            output,
            settings,
            by_settings,
            by_code,
            inputs,
            **extra,
        )
        return self.jobs.setdefault(job.folder, job)

    def format(self, cell: Cell, setting: str = "dataset") -> Format:
        if (name := cell.settings[setting]) is None:
            raise UserError(f"benchmarks.{cell.benchmark}.dataset: this key is missing.")
        require_member(name, self.config["datasets"], cell.origins[setting], "data set")
        return FORMATS[self.config["datasets"][name]["format"]]

    def waits_for(self, cell: Cell) -> str | None:
        """Why the cell cannot run, if it cannot."""
        for setting in (
            ("dataset", "unknown_dataset") if cell.settings["unknown_dataset"] else ("dataset",)
        ):
            if self.format(cell, setting).reader is None:
                name = cell.settings[setting]
                return f"osrflow cannot read {self.config['datasets'][name].get('title', name)} yet"
        return None

    def dataset(self, name: str) -> Job:
        if name not in self.datasets:
            entry = self.config["datasets"][name]
            form = FORMATS[entry["format"]]
            settings: Settings = {"reader": form.reader, "classes": form.classes}
            origin = self._origin(name, settings)
            prefix, reader = f"datasets/{entry['format']}", ("reader", str(form.reader))
            self.datasets[name] = self._add(
                "prepare", prefix, files.DATASET, settings, {}, [reader], **origin
            )
        return self.datasets[name]

    def _origin(self, name: str, settings: Settings) -> dict[str, Any]:
        """Where a data set comes from. Adds its checksum to `settings`."""
        entry, key = self.config["datasets"][name], f"datasets.{name}.path"
        if FORMATS[entry["format"]].built_in:
            if entry.get("path"):
                raise UserError(
                    f"{key}: the format '{entry['format']}' is built in and takes no path."
                )
            return {}
        if entry.get("path"):
            source = Path(entry["path"]).expanduser()
            settings["sha256"] = local_sha256(source, settings, key, self.storage["cache"])
            return {"source": source}
        if not entry.keys() >= {"urls", "sha256"}:
            raise UserError(f"{key}: give a path, or both urls and sha256.")
        settings["sha256"] = entry["sha256"]
        wanted = recipes.pick(entry, "urls", "sha256") | {"path_key": key}
        source = self.storage["data"] / (
            PurePosixPath(urlsplit(entry["urls"][0]).path).name or name
        )
        folder = f"downloads/{entry['format']}-{digest(wanted)}"
        self.jobs[folder] = Job("download", "cache", folder, files.DONE, wanted, source=source)
        return {"source": source, "download": self.jobs[folder]}

    def run(self, cell: Cell) -> Job:
        dataset = self.dataset(cell.settings["dataset"])
        data_name = self.config["datasets"][cell.settings["dataset"]]["format"]
        chosen = recipes.split_settings(cell, self.format(cell).classes)
        prefix, kind = f"splits/{data_name}-seed{cell.seed}", ("split", chosen["kind"])
        split = self._add("split", prefix, files.SPLIT, chosen, {"dataset": dataset}, [kind])
        settings = recipes.training_settings(cell)
        parts = [
            ("method", settings["method"]),
            ("backbone", settings["backbone"]["family"]),
            *(("regularizer", name) for name in settings["regularizers"]),
        ]
        prefix = f"runs/{data_name}-{_describe(settings)}"
        return self._add(
            "train", prefix, files.DONE, settings, {"dataset": dataset, "split": split}, parts
        )

    def features(self, cell: Cell) -> Job:
        run = self.run(cell)
        inputs = {"run": run} | recipes.pick(run.inputs, "dataset", "split")
        if other := cell.settings["unknown_dataset"]:
            known, unknown = self.format(cell), self.format(cell, "unknown_dataset")
            if known == unknown:
                raise cell.refuse("unknown_dataset", "it has the same classes as the known data.")
            if known.side != unknown.side:
                raise cell.refuse(
                    "unknown_dataset", f"its images have {unknown.side} px, not {known.side}."
                )
            inputs["unknown_dataset"] = self.dataset(other)
        return self._add("features", f"{run.folder}/eval", files.FEATURES, {}, inputs)

    def metrics(self, cell: Cell) -> Job:
        features, settings = self.features(cell), recipes.metric_settings(cell)
        inputs = {"features": features, "run": features.inputs["run"]}
        scores = [("score", name) for name in settings["scores"]]
        return self._add(
            "metrics", f"{features.folder}/metrics", files.METRICS, settings, inputs, scores
        )

    def illustrations(self, cell: Cell) -> Job:
        features = self.features(cell)
        inputs = features.inputs | {"features": features}
        prefix = f"{features.folder}/illustrations"
        return self._add("illustrations", prefix, files.ILLUSTRATIONS, {}, inputs)


def _describe(settings: Settings) -> str:
    """The readable part of a run's name. It comes from settings, so renaming a variant keeps it."""
    backbone = settings["backbone"]
    recipe = (
        "_".join(_SHORT_NAMES.get(name, name) for name in sorted(settings["regularizers"]))
        or "plain"
    )
    network = f"{backbone['family']}{backbone.get('depth', '')}w{backbone['width']}"
    training = f"{settings['method']}-{settings['optimizer']['name']}-{recipe}"
    return f"{network}-{training}-seed{settings['seed']}"
