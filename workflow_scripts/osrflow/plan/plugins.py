"""Reads what a plugin file declares, without running it: planning may have no torch."""

import ast
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osrflow import layout
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.parts import PLUGIN_KINDS, module_name
from osrflow.plan import checks
from osrflow.plan.catalogue import BACKBONES, FORMATS, METHODS, Format
from osrflow.plan.checks import Check

_DEFINES = {
    "regularizer": ["build"],
    "method": ["Training", "build_network"],
    "backbone": ["build"],
    "score": ["score"],
    "dataset": ["read"],
}
_DATA = checks.table(
    {key: checks.integer(2, 10**9) for key in ("classes", "side", "images", "training_images")},
    ["classes", "side", "images", "training_images"],
)


@dataclass(frozen=True)
class Plugin:
    name: str
    kind: str
    path: Path
    source: bytes
    checks: dict[str, Check]
    defaults: Settings
    form: Format | None

    @property
    def module(self) -> str:
        return module_name(PLUGIN_KINDS[self.kind], self.name)

    def own_settings(self, settings: Settings) -> Settings:
        return {key: settings[key] for key in self.defaults if key != self.name}


def _check(declared: Any, key: str) -> Check:
    """The default's type is the setting's."""
    if not isinstance(declared, dict) or not {"default"} <= declared.keys() <= {
        "default",
        "min",
        "max",
        "choices",
    }:
        raise UserError(f"{key}: expected a default, and perhaps min, max or choices.")
    default = declared["default"]
    if "choices" in declared:
        return checks.choice(*(str(choice).lower() for choice in declared["choices"]))
    if isinstance(default, bool | str):
        return checks.boolean if isinstance(default, bool) else checks.text
    low, high = declared.get("min", -math.inf), declared.get("max", math.inf)
    return checks.number(
        low,
        high,
        whole=isinstance(default, int),
        open_low=low == -math.inf,
        closed_high=high < math.inf,
    )


def _declarations(source: bytes, path: Path) -> tuple[Settings, set[str]]:
    """The literals KIND, SETTINGS and DATA, and every name at the top of the file."""
    literals, names = {}, set()
    for node in ast.parse(source, path).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names |= {alias.asname or alias.name for alias in node.names}
        names.add(getattr(node, "name", ""))
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            names.add(
                name := ast.unparse(
                    node.targets[0] if isinstance(node, ast.Assign) else node.target
                )
            )
            if name in ("KIND", "SETTINGS", "DATA"):
                literals[name] = ast.literal_eval(node.value)
    return literals, names


def read_plugin(written: str) -> Plugin:
    path = Path(written).expanduser()
    key, name = f"plugins: {path}", path.stem
    try:
        literals, names = _declarations(source := path.read_bytes(), path)
    except OSError as error:
        raise UserError(f"{key}: {error.strerror}.") from None
    except SyntaxError as error:
        raise UserError(f"{key}, line {error.lineno}: {error.msg}.") from None
    except ValueError:
        raise UserError(f"{key}: KIND, SETTINGS and DATA must be plain literals.") from None
    if not (name.isidentifier() and name.isascii() and name == name.lower()):
        raise UserError(f"{key}: the file's name is the plugin's, so write it like my_method.py.")
    kind = checks.choice(*PLUGIN_KINDS)(literals.get("KIND"), f"{key}: KIND")
    if missing := [needed for needed in _DEFINES[kind] if needed not in names]:
        raise UserError(f"{key}: a {kind} must define {' and '.join(missing)}.")
    declared = dict(
        checks.named(lambda value, _: value)(literals.get("SETTINGS"), f"{key}: SETTINGS")
    )
    if kind == "regularizer":
        declared[name] = {"default": False}  # its switch
    own = {setting: _check(value, f"{key}: {setting}") for setting, value in declared.items()}
    defaults = {s: check(declared[s]["default"], f"{key}: {s}") for s, check in own.items()}
    form = (
        Format(name, plugin=True, **_DATA(literals.get("DATA"), f"{key}: DATA"))
        if kind == "dataset"
        else None
    )
    plugin = Plugin(name, kind, path, source, own, defaults, form)
    shipped = layout.PACKAGE.joinpath(*plugin.module.split(".")[1:]).with_suffix(".py")
    if shipped.exists() or name in (*BACKBONES, *METHODS, *FORMATS):
        raise UserError(f"{key}: osrflow already has the name {name}. Rename the file.")
    return plugin


def read_plugins(paths: Any, taken: set[str]) -> list[Plugin]:
    plugins = list(
        map(read_plugin, checks.list_of(checks.text, may_be_empty=True)(paths, "plugins"))
    )
    for plugin in plugins:
        own = {plugin.name, *plugin.checks}
        if clashes := own & taken:
            raise UserError(f"plugins: {plugin.name} uses the name {min(clashes)}, which is taken.")
        taken = taken | own
    return plugins


def of_kind(plugins: list[Plugin], kind: str) -> dict[str, Plugin]:
    return {plugin.name: plugin for plugin in plugins if plugin.kind == kind}
