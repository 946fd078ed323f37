"""Refuses what a user gave, if it has no effect.

The command line speaks of this call, so this call must use all of it. A file also serves other
calls, so its settings need only have an effect in some study, at some scale.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.builder import Builder
from osrflow.plan.catalogue import FORMATS, Format
from osrflow.plan.given import Given, Key, Place, Source, latest_source
from osrflow.plan.invocation import Invocation
from osrflow.plan.obstacles import obstacles_to
from osrflow.plan.plugins import Plugin
from osrflow.plan.repeats import refuse_repeats
from osrflow.plan.schema import DATA_SETTINGS, SCALES
from osrflow.plan.studies import Cell, datasets_of, expand

_LOCATIONS = ("path", "urls", "sha256", "files")


def _no_effect(key: Key, reason: str) -> UserError:
    return UserError(f"{'.'.join(key)}: no effect: {reason}. Change that, or leave it out.")


def _not_in_run(name: str, config: Settings) -> str:
    return f"the studies in run, at the scale {config['scale']}, do not use {name}"


class _Settings:
    """Judges each setting of `defaults`, a benchmark, a variant or a study's `settings`."""

    def __init__(self, builder: Builder, given: Given) -> None:
        self.builder, self.config, self.given = builder, builder.config, given
        self._sources = {".".join(key): source for key, source in given.items()}

    @cached_property
    def _every_study(self) -> list[Cell]:
        cells = []
        for scale in SCALES:
            for study in self.config["studies"]:
                with suppress(UserError):  # it lists nothing for this scale
                    cells += expand(self.config | {"scale": scale, "run": [study], "seeds": [0]})
        return cells

    def _with_every_variant(self, layer: str) -> Iterator[Cell]:
        for name, benchmark in self.config["benchmarks"].items():
            if layer in benchmark["layer"].entries:
                study = {
                    "benchmarks": {"default": [{"name": name}]},
                    "variants": {"default": list(self.config["variants"])},
                }
                yield from expand(self.config | {"studies": {"": study}, "run": [""], "seeds": [0]})

    def _cells_to_serve(self, layer: str, source: Source) -> Iterator[Cell]:
        yield from self.builder.cells
        place = source.place
        if place is Place.COMMAND_LINE or (place is Place.FILE and layer == "defaults"):
            return
        yield from self._every_study
        # It may be there for a variant that no study lists now.
        if source.place is Place.WORKFLOW or any(
            key[0] == "studies" and later > source for key, later in self.given.items()
        ):
            yield from self._with_every_variant(layer)

    def _data(self, cell: Cell) -> Format:
        """The data of other calls is not read, so only its format is known."""
        if job := self.builder.datasets.prepared.get(name := cell.settings["dataset"]):
            return job.data
        form = self.config["datasets"].get(name, {}).get("format", "")
        return FORMATS.get(form, Format(form, 0, 0, 0, 0))

    def _why_unused(self, key: Key, cell: Cell, data: Format) -> str | None:
        setting = key[-1]
        if (winner := cell.origins[setting]) != ".".join(key):
            if self.given[key].place is Place.WORKFLOW:
                return None
            causes, reason = [winner], f"{winner} takes its place"
        elif obstacles := obstacles_to(setting, cell, data):
            causes = [self._key_of(obstacle.cause, cell) for obstacle in obstacles]
            reason = obstacles[0].reason
        else:
            return None
        return None if any(self._overrules(cause, key) for cause in causes) else reason

    def _key_of(self, cause: str, cell: Cell) -> str:
        if cause != "path":
            return cell.origins[cause]
        name = cell.settings["dataset"]
        return self.config["datasets"][name].get("path_key", f"datasets.{name}.path")

    def _overrules(self, cause: str, key: Key) -> bool:
        """To override a setting, or to switch off what it is for, is a later source's right."""
        source = self.given[key]
        # In a clone, a user's edits cannot be told from the lines that came with the file.
        # So there a benchmark's setting may wait for other data, variants and studies.
        may_wait = source.place is Place.WORKFLOW and key[0] == "benchmarks"
        if may_wait and not cause.startswith(("defaults.", "benchmarks.")):
            return True
        return self._sources.get(cause, source) > source

    def check(self, key: Key) -> None:
        layer = ".".join(key[:-1]) or "benchmarks.own"  # beside `images`, it stands at the top
        reached = next((cell for cell in self.builder.cells if layer in cell.layers), None)
        if not reached or (layer == "defaults" and self.given[key].place <= Place.FOLDER):
            return
        if self._is_idle(key, layer, self._data):
            reason = self._why_unused(key, reached, self._data(reached))
            raise _no_effect(key, f"{reason} (on {reached.benchmark})")
        if key[-1] == "validation" and self._is_idle(key, layer, self._data_if_validated):
            for cell in self.builder.cells:
                if cell.origins["validation"] == ".".join(key) and self._may_validate(cell):
                    self.builder.validation_keys[cell.settings["dataset"]] = ".".join(key)

    def _is_idle(self, key: Key, layer: str, data_of: Callable[[Cell], Format]) -> bool:
        cells = (c for c in self._cells_to_serve(layer, self.given[key]) if layer in c.layers)
        return all(self._why_unused(key, cell, data_of(cell)) for cell in cells)

    def _may_validate(self, cell: Cell) -> bool:
        """Whether only the job that reads the data can tell if it has validation images."""
        data, name = self._data(cell), cell.settings["dataset"]
        is_local = self.config["datasets"].get(name, {}).get("path") and data.reader != "images"
        return cell.settings["task"] == "classes" and bool(data.plugin or is_local)

    def _data_if_validated(self, cell: Cell) -> Format:
        data = self._data(cell)
        return replace(data, has_validation=data.has_validation or self._may_validate(cell))


def _why_study_ignores(key: Key, builder: Builder) -> str | None:
    _, name, field, *inner = key
    config, scale = builder.config, builder.config["scale"]
    if name not in config["run"]:
        return f"run does not list {name}"
    study = config["studies"][name]
    if inner and inner[-1] in (*SCALES, "default"):
        by_scale = study[field][0][inner[0]] if field == "sweep" else study[field]
        if inner[-1] != (chosen := scale if scale in by_scale else "default"):
            return f"the scale is {scale}, which takes the list under {chosen}"
    entries = study["benchmarks"].get(scale) or study["benchmarks"]["default"]
    has_seeds = field == "benchmarks" and any("seeds" in entry for entry in entries)
    if (field == "seeds" or has_seeds) and config["seeds"]:
        return "the seeds at the top of the config take the place of its seeds"
    listed = study["variants"].get(scale) or study["variants"].get("default", [])
    for entry in entries if field == "benchmarks" else ():
        if absent := set(entry.get("without", [])) - set(entry.get("variants", listed)):
            return f"without names {min(absent)}, which is not among the variants"
    variants = {cell.variant for cell in builder.cells if cell.study == name}
    if field == "baseline" and study["baseline"] not in (None, *variants):
        return f"the study does not compare other variants with {study['baseline']}"
    if field in ("seeds", "variants") and all(field in entry for entry in entries):
        return f"each of the study's benchmarks has its own {field}"
    return None


def _why_data_ignores(key: Key, builder: Builder, typed: list[Key]) -> str | None:
    _, name, field, *_ = key
    config, read = builder.config, datasets_of(builder.cells)
    if config["images"] and key[:3] == ("datasets", "own", "path"):
        return "images takes its place"
    if config["images"] and name == "own" and any(other[0] == field for other in typed):
        return f"{field} takes its place"
    if config["unknown_images"] and name == "own_unknown":
        return "unknown_images takes its place"
    if name not in read:
        # One line may say where all data sets are, whichever of them a call needs.
        named = {other[1] for other in typed if other[0] == "datasets" and other[1:]}
        is_spare = field in _LOCATIONS and named & read
        return None if is_spare else _not_in_run(name, config)
    entry = config["datasets"][name]
    if field in ("urls", "files") and entry.get("path"):
        return f"datasets.{name}.path takes the place of the download"
    if field == "files" and "urls" in entry:
        return f"datasets.{name}.urls takes its place"
    return None


def _is_selected(plugin: Plugin, builder: Builder) -> bool:
    cells, datasets = builder.cells, builder.config["datasets"]
    match plugin.kind:
        case "dataset":
            return any(datasets[name]["format"] == plugin.name for name in datasets_of(cells))
        case "score":
            return any(cell.settings["task"] == "classes" for cell in cells)
        case "regularizer":
            return any(cell.settings[plugin.name] for cell in cells)
    return any(cell.settings[plugin.kind] == plugin.name for cell in cells)


def _why_call_ignores(key: Key, builder: Builder, typed: list[Key]) -> str | None:
    config, read = builder.config, datasets_of(builder.cells)
    formats = {entry["format"] for name, entry in config["datasets"].items() if name in read}
    match key:
        case ("studies", _, _, *_):
            return _why_study_ignores(key, builder)
        case ("datasets", _, _, *_):
            return _why_data_ignores(key, builder, typed)
        case ("benchmarks" | "variants" as section, name, *_):
            if not any(f"{section}.{name}" in cell.layers for cell in builder.cells):
                return _not_in_run(name, config)
        case (setting,) if setting in config["defaults"]:
            if not any("benchmarks.own" in cell.layers for cell in builder.cells):
                return _not_in_run("the benchmark own", config)
        case (setting,) if setting in DATA_SETTINGS and "own" not in read:
            return _not_in_run("your images", config)
        case ("exclude",) if config["exclude"] and "images" not in formats:
            return _not_in_run("images of your own", config)
        case ("plugins",):
            for plugin in config["plugins"]:
                if not _is_selected(plugin, builder):
                    return _not_in_run(f"the {plugin.kind} {plugin.name}", config)
        case ("cuda_graphs",) if config["cuda_graphs"] is True and config["device"] == "cpu":
            return "device is cpu"
        case ("retrain",) if config["retrain"] and config["only_finished"]:
            return "only_finished trains nothing"
    return None


def _refuse_forgotten_study(config: Settings, given: Given) -> None:
    """A --configfile that adds a study, while `run` is left as an earlier source had it."""
    for name in config["studies"].keys() - set(config["run"]):
        sources = [source for key, source in given.items() if key[:2] == ("studies", name)]
        if sources and min(sources).place is Place.FILE and given["run",] < min(sources):
            raise _no_effect(("studies", name), f"run does not list {name}")


def _refuse_absent_baseline(config: Settings, given: Given) -> None:
    """One that a later source has left out of the study's variants simply lapses."""
    for name, study in config["studies"].items():
        entries = [entry for listed in study["benchmarks"].values() for entry in listed]
        lists = [*study["variants"].values(), *(entry.get("variants", []) for entry in entries)]
        baseline, key = study.get("baseline"), f"studies.{name}"
        if baseline is None or any(baseline in variants for variants in lists):
            continue
        source = latest_source(given, f"{key}.baseline")
        # In a clone, a user's edits cannot be told from the lines that came with the file.
        if source.place is not Place.WORKFLOW and source >= latest_source(given, f"{key}.variants"):
            raise _no_effect((key, "baseline"), f"{baseline} is not among the study's variants")


def _refuse_unread_images(builder: Builder, given: Given) -> None:
    """Those of a config.yaml may wait for another call, unless the report would take their name."""
    config, read = builder.config, datasets_of(builder.cells)
    for_this_call = config["named_by_images"] or latest_source(given, "images").place >= Place.FILE
    if config["images"] and for_this_call and "own" not in read:
        raise UserError(
            "images: no study in run reads them. "
            "Add --configfile presets/own.yaml, or use osrflow run --preset own."
        )
    for_this_call = "own" in read or latest_source(given, "unknown_images").place >= Place.FILE
    if config["unknown_images"] and for_this_call and "own_unknown" not in read:
        raise UserError(
            "unknown_images: no study in run reads them. "
            "Use the benchmark own, and set no other unknown_dataset."
        )


def refuse_unused(builder: Builder, given: Given) -> None:
    _refuse_unread_images(builder, given)
    refuse_repeats(builder, given)
    typed = [key for key, source in given.items() if source.place is Place.COMMAND_LINE]
    for key in typed:
        if reason := _why_call_ignores(key, builder, typed):
            raise _no_effect(key, reason)
    _refuse_forgotten_study(builder.config, given)
    _refuse_absent_baseline(builder.config, given)
    settings = _Settings(builder, given)
    for key in given:
        if key[-1] in builder.config["defaults"] and key[-2:-1] != ("sweep",):
            settings.check(key)


def refuse_unused_on_machine(config: Settings, invocation: Invocation) -> None:
    """Snakemake says where jobs run only once it has read the Snakefile."""
    if invocation.on_cluster:
        return
    for key in ("cluster", "max_runtime"):
        if invocation.on_command_line(key):
            raise _no_effect((key,), "jobs run on this machine unless a SLURM --profile is given")
    asks_for_graphs = invocation.on_command_line("cuda_graphs") and config["cuda_graphs"] is True
    if asks_for_graphs and not invocation.local_gpus:
        raise _no_effect(("cuda_graphs",), "this machine has no visible GPU")
