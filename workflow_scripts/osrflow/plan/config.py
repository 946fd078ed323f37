"""Validates the merged config: each value, and then each reference from one part to another."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.checks import nearest, require_member
from osrflow.plan.own_images import expand_shortcut
from osrflow.plan.plugins import read_plugins
from osrflow.plan.schema import RESERVED_NAMES, config_check, settings_with

SHARED_FOLDERS = ("runs", "splits", "choices", "examples", "logs")


def check_files(paths: Iterable[Path]) -> None:
    """Catch what loading would hide: a repeated key, and a number in another base."""
    for path in paths:
        try:
            _refuse_misreads(yaml.compose(path.read_text(encoding="utf-8")), path)
        except UnicodeDecodeError:
            raise UserError(f"{path} is not UTF-8. Save it as UTF-8.") from None
        except yaml.YAMLError as error:
            cause = " ".join(
                line for line in str(error).splitlines() if not line.startswith("    ")
            )
            raise UserError(
                f"{path} is not valid YAML: {' '.join(cause.split())}".replace(
                    'in "<unicode string>", ', "at "
                )
            ) from None


def _refuse_misreads(node: yaml.Node | None, path: Path) -> None:
    if isinstance(node, yaml.ScalarNode) and node.tag.endswith(":int"):
        where = f"{path}, line {node.start_mark.line + 1}: YAML reads {node.value} as a number"
        if ":" in node.value:
            raise UserError(f"{where} in base 60. Write a time like 90, 12h or 2d.")
        if node.value.startswith("0") and len(node.value) > 1:
            raise UserError(f"{where} in base 8. Put it in quotes, or drop the zero.")
    for item in node.value if isinstance(node, yaml.SequenceNode) else ():
        _refuse_misreads(item, path)
    if isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if str(key.value) in lines:
                raise UserError(
                    f"{path}: '{key.value}' is set twice, on lines {lines[key.value]} and {line}."
                )
            lines[str(key.value)] = line
            _refuse_misreads(value, path)


def validate(raw: Mapping[str, Any]) -> Settings:
    """Return the config with typed values, and with `like` and `combine` spelt out."""
    plugins = read_plugins(raw.get("plugins"), RESERVED_NAMES)
    raw = expand_shortcut(raw, settings := settings_with(plugins), SHARED_FOLDERS)
    for key in raw.keys() & settings.keys():
        raise UserError(
            f"{key}: unknown key. Set it in a benchmark or a variant, or as defaults.{key}."
        )
    if isinstance(raw.get("defaults"), Mapping):
        declared = {key: value for plugin in plugins for key, value in plugin.defaults.items()}
        raw["defaults"] = raw["defaults"] | {
            key: raw["defaults"].get(key, value) for key, value in declared.items()
        }
    config = config_check(plugins)(raw, "") | {"plugins": plugins}
    if config["name"].lower() in SHARED_FOLDERS:
        raise UserError(
            f"name: '{config['name']}' is a folder that all reports share. Choose another name."
        )
    _require_fields(config, "datasets", "format")
    _require_fields(config, "studies", "benchmarks", "variants")
    for study in config["run"]:
        require_member(study, config["studies"], "run", "study")
    used = _check_study_references(config)
    _refuse_misspelt_entries(config, used)
    config["benchmarks"] = {
        name: _benchmark(config["benchmarks"], name) for name in config["benchmarks"]
    }
    config["variants"] = {name: _variant(config["variants"], name) for name in config["variants"]}
    return config


def _require_fields(config: Settings, section: str, *fields: str) -> None:
    """An incomplete entry is most often a misspelt name, merged in beside the intended one."""
    entries = config[section]
    complete = [name for name, entry in entries.items() if entry.keys() >= set(fields)]
    for name, entry in entries.items():
        if missing := [field for field in fields if field not in entry]:
            hint = f" Did you mean {section}.{nearest(name, complete)}?" if complete else ""
            raise UserError(f"{section}.{name}: a new entry needs {' and '.join(missing)}.{hint}")


def _check_study_references(config: Settings) -> dict[str, set[str]]:
    """Return the names that some study uses, at any scale."""
    used: dict[str, set[str]] = {"benchmarks": set(), "variants": set()}
    for name, study in config["studies"].items():
        entries = [entry for listed in study["benchmarks"].values() for entry in listed]
        variant_lists = [
            *study["variants"].values(),
            *(entry.get(field, []) for entry in entries for field in ("variants", "without")),
        ]
        listed = {
            "benchmarks": [entry["name"] for entry in entries],
            "variants": [variant for variants in variant_lists for variant in variants],
        }
        if (baseline := study.get("baseline")) is not None:
            require_member(
                baseline,
                list(dict.fromkeys(listed["variants"])),
                f"studies.{name}.baseline",
                "variant",
            )
        for section, names in listed.items():
            for member in names:
                require_member(member, config[section], f"studies.{name}.{section}", section[:-1])
            used[section].update(names)
    return used


def _refuse_misspelt_entries(config: Settings, used: dict[str, set[str]]) -> None:
    """An override under a misspelt name would define an unused entry, and change nothing.

    A title marks an entry that is kept for later.
    """
    bases = {
        "benchmarks": {entry.get("like") for entry in config["benchmarks"].values()},
        "variants": {
            part for entry in config["variants"].values() for part in entry.get("combine", [])
        },
    }
    for section, names in used.items():
        for name, entry in config[section].items():
            if name not in names | bases[section] and not entry.keys() & {
                "title",
                "like",
                "combine",
                "dataset",
            }:
                raise UserError(
                    f"{section}.{name}: no study uses it. "
                    f"Did you mean {section}.{nearest(name, sorted(names))}? "
                    "If it is new, list it in a study or give it a title."
                )


def _refuse_cycle(name: str, trail: Collection[str], key: str) -> None:
    if name in trail:
        raise UserError(f"{key}: {' -> '.join([*trail, name])} goes round in a circle.")


def _benchmark(benchmarks: Settings, name: str, trail: tuple[str, ...] = ()) -> Settings:
    own, key = {"title": name} | benchmarks[name], f"benchmarks.{name}.like"
    if "like" not in own:
        return own
    _refuse_cycle(name, trail, key)
    require_member(parent := own.pop("like"), benchmarks, key, "benchmark")
    return _benchmark(benchmarks, parent, (*trail, name)) | {"published": None} | own


def _variant(variants: Settings, name: str, trail: tuple[str, ...] = ()) -> Settings:
    own, key = {"title": name} | variants[name], f"variants.{name}.combine"
    _refuse_cycle(name, trail, key)
    combined: Settings = {}
    for part in own.pop("combine", []):
        require_member(part, variants, key, "variant")
        for setting, value in _variant(variants, part, (*trail, name)).items():
            if setting not in own and combined.setdefault(setting, value) != value:
                raise UserError(
                    f"{key}: its parts disagree on {setting}. Set variants.{name}.{setting}."
                )
    return combined | own
