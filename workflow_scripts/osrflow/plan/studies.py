"""Expands each study into cells: one benchmark, variant, condition and seed each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse, product
from typing import Any

from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.layers import Layer
from osrflow.plan.plugins import Plugin, of_kind

MOST_CELLS = 20_000
_DEFAULT_SEEDS = [0, 1, 2]


@dataclass(frozen=True)
class Cell:
    study: str
    benchmark: str
    variant: str
    condition: str
    swept: Settings
    seed: int
    fold: int | None  # of a cross-validation
    settings: Settings
    origins: dict[str, str]  # for each setting, the config key that gave its value
    layers: list[str]  # the config's entries that it draws on, such as "variants.l2"
    available: list[Plugin]

    def plugin(self, kind: str) -> Plugin | None:
        """The method or backbone, if it is one."""
        return of_kind(self.available, kind).get(self.settings[kind])

    def switched_on(self) -> list[Plugin]:
        return [p for p in of_kind(self.available, "regularizer").values() if self.settings[p.name]]

    def pick(self, *keys: str) -> Settings:
        return {key: self.settings[key] for key in keys}

    def refuse(self, setting: str, reason: str) -> UserError:
        return UserError(f"{self.origins[setting]}: {reason}")


def datasets_of(cells: list[Cell]) -> set[str]:
    roles = ("dataset", "unknown_dataset")
    return {name for cell in cells for name in cell.pick(*roles).values() if name}


def _spell(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_spell, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _at_scale(by_scale: Settings, scale: str, key: str, fallback: Any = None) -> Any:
    value = by_scale.get(scale, by_scale.get("default", fallback))
    if value is None:
        raise UserError(f"{key}: nothing is listed for the scale '{scale}'. Add {key}.{scale}.")
    return value


def expand(config: Settings) -> list[Cell]:
    cells: list[Cell] = []
    for name in config["run"]:
        for cell in _expand_study(config, name):
            cells.append(cell)
            if len(cells) > MOST_CELLS:
                raise UserError(f"studies.{name}: one report holds at most {MOST_CELLS:,} results.")
    if not cells:
        raise UserError("run: these studies leave no variant to run.")
    return cells


def _conditions(sweeps: list[Settings], scale: str, key: str) -> Iterator[tuple[str, Settings]]:
    """Each sweep in turn, with every combination of its settings' values that is new."""
    seen = set()
    for sweep in sweeps:
        lists = {name: _at_scale(sweep[name], scale, f"{key}.{name}") for name in sorted(sweep)}
        lists = {name: values for name, values in lists.items() if values}
        for values in product(*lists.values()):
            swept = dict(zip(lists, values, strict=True))
            condition = ", ".join(f"{name}={_spell(value)}" for name, value in swept.items())
            if condition not in seen:
                seen.add(condition)
                yield _spell(values[0]) if len(sweeps) == len(swept) == 1 else condition, swept


def _expand_study(config: Settings, name: str) -> Iterator[Cell]:
    study, scale, key = config["studies"][name], config["scale"], f"studies.{name}"
    study_seeds = _at_scale(study.get("seeds", {}), scale, f"{key}.seeds", _DEFAULT_SEEDS)
    entries = _at_scale(study["benchmarks"], scale, f"{key}.benchmarks")
    if len({entry["name"] for entry in entries}) < len(entries):
        raise UserError(f"{key}.benchmarks: a benchmark is listed twice.")
    defaults = Layer.of("defaults", config["defaults"])
    of_study = Layer.of(f"{key}.settings", study.get("settings", {}))
    for entry in entries:
        benchmark, seeds = entry["name"], config["seeds"] or entry.get("seeds") or study_seeds
        variants = entry.get("variants") or _at_scale(study["variants"], scale, f"{key}.variants")
        for variant in filterfalse(entry.get("without", []).__contains__, variants):
            for condition, swept in _conditions(study.get("sweep", [{}]), scale, f"{key}.sweep"):
                merged = (
                    defaults
                    | config["benchmarks"][benchmark]["layer"]
                    | of_study
                    | config["variants"][variant]["layer"]
                    | Layer.of(f"{key}.sweep", swept)
                )
                settings = merged.settings
                folds = range(settings["folds"]) if settings["task"] == "discovery" else [None]
                for seed, fold in product(seeds, folds):
                    yield Cell(
                        name,
                        benchmark,
                        variant,
                        condition,
                        swept,
                        seed,
                        fold,
                        settings,
                        merged.origins,
                        merged.entries,
                        config["plugins"],
                    )
