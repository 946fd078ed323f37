"""Expands each study into cells: one benchmark, variant, condition and seed each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.schema import SETTINGS

MOST_CELLS = 20_000
_DEFAULT_SEEDS = [0, 1, 2]


@dataclass(frozen=True)
class Cell:
    study: str
    benchmark: str
    variant: str
    swept: Settings
    seed: int
    settings: Settings
    origins: dict[str, str]  # for each setting, the config key that gave its value

    @property
    def condition(self) -> str:
        if len(self.swept) == 1:
            return _spell(*self.swept.values())
        return ", ".join(f"{key}={_spell(value)}" for key, value in self.swept.items())

    def refuse(self, setting: str, reason: str) -> UserError:
        return UserError(f"{self.origins[setting]}: {reason}")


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
    return cells


def _expand_study(config: Settings, name: str) -> Iterator[Cell]:
    study, scale, key = config["studies"][name], config["scale"], f"studies.{name}"
    sweep = {
        setting: values
        for setting, by_scale in sorted(study.get("sweep", {}).items())
        if (values := _at_scale(by_scale, scale, f"{key}.sweep.{setting}"))
    }
    study_seeds = _at_scale(study.get("seeds", {}), scale, f"{key}.seeds", _DEFAULT_SEEDS)
    for entry in _at_scale(study["benchmarks"], scale, f"{key}.benchmarks"):
        benchmark = entry["name"]
        for variant in entry.get("variants") or _at_scale(
            study["variants"], scale, f"{key}.variants"
        ):
            for values in product(*sweep.values()):
                swept = dict(zip(sweep, values, strict=True))
                layers = {
                    "defaults": config["defaults"],
                    f"benchmarks.{benchmark}": config["benchmarks"][benchmark],
                    f"{key}.settings": study.get("settings", {}),
                    f"variants.{variant}": config["variants"][variant],
                    f"{key}.sweep": swept,
                }
                settings, origins = _merge(layers)
                for seed in config["seeds"] or entry.get("seeds") or study_seeds:
                    yield Cell(name, benchmark, variant, swept, seed, settings, origins)


def _merge(layers: dict[str, Settings]) -> tuple[Settings, dict[str, str]]:
    settings, origins = {}, {}
    for origin, layer in layers.items():
        for setting in layer.keys() & SETTINGS.keys():
            settings[setting], origins[setting] = layer[setting], f"{origin}.{setting}"
    return settings, origins
