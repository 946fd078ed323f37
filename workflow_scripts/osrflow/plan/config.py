"""Validates the merged config: each value, and then each reference from one part to another."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from osrflow import layout
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.catalogue import FORMATS
from osrflow.plan.checks import nearest, require_member, with_nulls
from osrflow.plan.layers import benchmark_layer, variant_layer
from osrflow.plan.plugins import read_plugins
from osrflow.plan.schema import RESERVED_NAMES, TEXT_KEYS, config_check, settings_with
from osrflow.plan.shortcut import expand_shortcut

SHARED_FOLDERS = ("runs", "splits", "choices", "examples", "logs")


def check_files(paths: Iterable[Path]) -> None:
    """Catch what loading would hide: a repeated key, and a number that was meant otherwise."""
    for path in paths:
        try:
            root = yaml.compose(path.read_text(encoding="utf-8"))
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
        if not isinstance(root, yaml.MappingNode):
            raise UserError(f"{path} holds no lines like 'key: value'. Add one, or delete it.")
        _refuse_misreads(root, path)


def _refuse_misread_number(node: yaml.ScalarNode, path: Path, key: str) -> None:
    where = f"{path}, line {node.start_mark.line + 1}: YAML reads {node.value} as"
    if node.tag.endswith(":int"):
        if ":" in node.value:
            raise UserError(f"{where} a number in base 60. Write a time like 90, 12h or 2d.")
        if node.value.startswith("0") and len(node.value) > 1:
            raise UserError(f"{where} a number in base 8. Put it in quotes, or drop the zero.")
    is_text = not node.tag.endswith((":int", ":float", ":bool"))
    if key in TEXT_KEYS and not is_text and str(read := yaml.safe_load(node.value)) != node.value:
        raise UserError(f"{where} {read}. Put it in quotes.")


def _refuse_misreads(node: yaml.Node, path: Path, key: str = "") -> None:
    if isinstance(node, yaml.ScalarNode):
        _refuse_misread_number(node, path, key)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_misreads(item, path, key)
    else:
        lines: dict[str, int] = {}
        for name, value in node.value:
            line = name.start_mark.line + 1
            if str(name.value) in lines:
                raise UserError(
                    f"{path}: '{name.value}' is set twice, on lines {lines[name.value]} and {line}."
                )
            lines[str(name.value)] = line
            _refuse_misreads(value, path, str(name.value))


def validate(raw: Mapping[str, Any]) -> Settings:
    """Return the config with typed values, and with a `Layer` for each benchmark and variant."""
    raw = with_nulls(raw)
    named_by_images = raw.get("name") == "auto"
    plugins = read_plugins(raw.get("plugins"), RESERVED_NAMES)
    settings = settings_with(plugins)
    at_top = raw.keys() & settings.keys()
    raw = expand_shortcut(raw, settings, SHARED_FOLDERS)
    for key in raw.keys() & settings.keys():
        raise UserError(
            f"{key}: unknown key. Set it in a benchmark or a variant, or as defaults.{key}."
        )
    if isinstance(raw.get("defaults"), Mapping):
        declared = {key: value for plugin in plugins for key, value in plugin.defaults.items()}
        raw["defaults"] = raw["defaults"] | {
            key: raw["defaults"].get(key, value) for key, value in declared.items()
        }
    config = config_check(plugins)(raw, "") | {
        "plugins": plugins,
        "named_by_images": named_by_images,
    }
    if config["name"].lower() in SHARED_FOLDERS:
        raise UserError(
            f"name: '{config['name']}' is a folder that all reports share. Choose another name."
        )
    _require_fields(config, "datasets", "format")
    for name, entry in config["datasets"].items():
        _check_dataset(f"datasets.{name}", entry)
    _require_fields(config, "studies", "benchmarks", "variants")
    for study in config["run"]:
        require_member(study, config["studies"], "run", "study")
    _check_published(config["benchmarks"])
    used = _check_study_references(config)
    _refuse_misspelt_entries(config, used)
    benchmarks, variants = config["benchmarks"], config["variants"]
    config["benchmarks"] = {
        name: {"title": name} | entry | {"layer": benchmark_layer(benchmarks, name, at_top)}
        for name, entry in benchmarks.items()
    }
    config["variants"] = {
        name: {"title": name} | entry | {"layer": variant_layer(variants, name)}
        for name, entry in variants.items()
    }
    return config


def _check_dataset(key: str, entry: Settings) -> None:
    form = entry["format"]
    download = sorted(entry.keys() & {"urls", "sha256", "files"})
    if download and (form in ("images", "videos") or (form in FORMATS and FORMATS[form].built_in)):
        raise UserError(f"{key}.{download[0]}: data of the format {form} is not downloaded.")
    if ("urls" in entry) != ("sha256" in entry):
        raise UserError(f"{key}: urls and sha256 describe one download. Give both, or neither.")


def _check_published(benchmarks: Settings) -> None:
    with (layout.WORKFLOW / "report/published.csv").open(encoding="utf-8", newline="") as file:
        cells = list(csv.DictReader(file))
    # PEELER's Table 5 has a row for each category of one benchmark.
    rows = dict.fromkeys(
        "XJTU-Stevens" if (cell["paper"], cell["table"]) == ("peeler", "5") else cell["setting"]
        for cell in cells
    )
    for name, entry in benchmarks.items():
        if entry.get("published"):
            require_member(entry["published"], rows, f"benchmarks.{name}.published", "row")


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
            require_member(baseline, config["variants"], f"studies.{name}.baseline", "variant")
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
