"""Lays settings over one another, and remembers where each was written."""

from collections.abc import Collection
from dataclasses import dataclass

from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.checks import require_member

_LABELS = ("title", "published", "like", "combine")  # an entry's keys that are no settings


@dataclass(frozen=True)
class Layer:
    settings: Settings
    origins: dict[str, str]  # for each setting, the config key that gave its value
    entries: list[str]  # those that it was made of, such as "variants.l2"

    @classmethod
    def of(cls, key: str, entry: Settings, at_top: Collection[str] = ()) -> "Layer":
        """`at_top` has the settings that were written at the top of the config."""
        settings = {name: value for name, value in entry.items() if name not in _LABELS}
        origins = {name: name if name in at_top else f"{key}.{name}" for name in settings}
        if "epochs" in settings and "steps" not in settings:
            # An earlier layer's steps would win.
            settings["steps"] = None
            origins["steps"] = origins["epochs"]
        return cls(settings, origins, [key])

    def __or__(self, later: "Layer") -> "Layer":
        return Layer(
            self.settings | later.settings,
            self.origins | later.origins,
            list(dict.fromkeys(self.entries + later.entries)),
        )


def _refuse_cycle(name: str, trail: Collection[str], key: str) -> None:
    if name in trail:
        raise UserError(f"{key}: {' -> '.join([*trail, name])} goes round in a circle.")


def benchmark_layer(
    benchmarks: Settings, name: str, at_top: Collection[str], trail: tuple[str, ...] = ()
) -> Layer:
    """Its settings over those of the benchmark that it is `like`."""
    key = f"benchmarks.{name}"
    own = Layer.of(key, benchmarks[name], at_top if name == "own" else ())
    if (parent := benchmarks[name].get("like")) is None:
        return own
    _refuse_cycle(name, trail, f"{key}.like")
    require_member(parent, benchmarks, f"{key}.like", "benchmark")
    return benchmark_layer(benchmarks, parent, at_top, (*trail, name)) | own


def variant_layer(variants: Settings, name: str, trail: tuple[str, ...] = ()) -> Layer:
    """Its settings over those of the variants that it combines."""
    key = f"variants.{name}"
    _refuse_cycle(name, trail, f"{key}.combine")
    own = Layer.of(key, variants[name])
    combined = Layer({}, {}, [])
    for part in variants[name].get("combine", []):
        require_member(part, variants, f"{key}.combine", "variant")
        layer = variant_layer(variants, part, (*trail, name))
        for setting, value in layer.settings.items():
            if setting not in own.settings and combined.settings.get(setting, value) != value:
                raise UserError(
                    f"{key}.combine: its parts disagree on {setting}. Set {key}.{setting}."
                )
        combined |= layer
    return combined | own
