"""Digests of the code that a job runs, and the copy of it that the job imports."""

import ast
import hashlib
import json
import shutil
import subprocess
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from osrflow import __version__, files, layout
from osrflow.plan.plugins import Plugin

_DIGEST_LENGTH = 10
_BESIDE_THE_PACKAGE = {"report": "**/[!.]*[!~]", "rules": "*.smk", "envs": "*.yaml"}


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:_DIGEST_LENGTH]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _meaning(node: Any) -> Any:
    """A syntax tree as plain lists, the same under every Python version.

    `ast.dump` and `ast.unparse` differ between versions, which add empty fields and change quotes.
    """
    if isinstance(node, list):
        return [_meaning(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.JoinedStr):
        return [
            "JoinedStr",
            _meaning([part for part in node.values if getattr(part, "value", None) != ""]),
        ]
    if isinstance(node, ast.AST):
        fields = {
            name: value
            for name, value in ast.iter_fields(node)
            if value is not None and value != []
        }
        return [type(node).__name__, {name: _meaning(value) for name, value in fields.items()}]
    return repr(node)


@cache
def _read_module(source: bytes) -> tuple[str, frozenset[str]]:
    """A module's digest, and every name that it imports."""
    tree = ast.parse(source)
    imported: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            imported.update(
                [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
            )
    return digest(_meaning(tree)), frozenset(imported)


def with_imports(modules: Iterable[str], imported_by: Callable[[str], Iterable[str]]) -> set[str]:
    """These modules, and those that they import directly or through others."""
    reached: set[str] = set()
    pending = set(modules)
    while pending:
        reached.add(module := pending.pop())
        pending |= set(imported_by(module)) - reached
    return reached


class Code:
    """The workflow's files as they were when it started, whatever is edited later."""

    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        """A plugin becomes a module of the package."""
        package = {
            path.relative_to(layout.PACKAGE): path for path in layout.PACKAGE.glob("**/*.py")
        }
        self._files = {
            f"workflow_scripts/osrflow/{name.as_posix()}": path.read_bytes()
            for name, path in package.items()
        } | {
            path.relative_to(layout.WORKFLOW).as_posix(): path.read_bytes()
            for folder, pattern in _BESIDE_THE_PACKAGE.items()
            for path in (layout.WORKFLOW / folder).glob(pattern)
            if path.is_file()
        }
        self.own_digest = self.digest_of_files("workflow_scripts/")  # without the plugins
        self._files |= {
            f"workflow_scripts/{p.module.replace('.', '/')}.py": p.source for p in plugins
        }
        self._modules = {
            name.removeprefix("workflow_scripts/").removesuffix(".py").replace("/", "."): content
            for name, content in self._files.items()
            if name.endswith(".py")
        }
        self._digests: dict[frozenset[str], str] = {}

    @cached_property
    def version(self) -> dict[str, str | None]:
        commit = None
        if (layout.WORKFLOW / ".git").exists() and shutil.which("git"):
            describe = ["git", "-C", str(layout.WORKFLOW), "describe", "--always", "--dirty"]
            commit = subprocess.run(describe, capture_output=True, text=True).stdout.strip()
        return {"version": __version__, "commit": commit or None}

    def imported_by(self, module: str) -> frozenset[str]:
        """The package's modules that this one imports."""
        return _read_module(self._modules[module])[1].intersection(self._modules)

    def reached_from(self, modules: Iterable[str]) -> dict[str, str]:
        """The digests of these modules and of all that they import from the package."""
        reached = with_imports(modules, self.imported_by)
        return {module: _read_module(self._modules[module])[0] for module in reached}

    def digest_of(self, modules: Iterable[str]) -> str:
        if (roots := frozenset(modules)) not in self._digests:
            self._digests[roots] = digest(self.reached_from(roots))
        return self._digests[roots]

    def digest_of_files(self, prefix: str = "") -> str:
        return digest(
            {
                name: hashlib.sha256(content).hexdigest()
                for name, content in self._files.items()
                if name.startswith(prefix)
            }
        )

    def write_snapshot(self, folder: Path) -> None:
        for name, content in self._files.items():
            if not ((path := folder / name).exists() and path.read_bytes() == content):
                with files.atomic(path) as partial:
                    partial.write_bytes(content)
        for compiled in folder.glob("**/__pycache__/*.pyc"):  # Python stops at one that is cut
            compiled.unlink(missing_ok=True)
