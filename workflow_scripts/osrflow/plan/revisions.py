"""What stands for the code in a run's name: revisions, which outlast a refactoring.

`revisions.json` has a revision for each part that decides a run, and the digest of each module that
the parts import. `make revisions` renews the digests if the parts still compute the same. A module
that differs from the file, such as a plugin or a user's edit, enters the name with its digest.
"""

from collections.abc import Iterable
from functools import cache

from osrflow import files, layout
from osrflow.plan.code import Code, digest, with_imports

RECORDED = layout.PACKAGE / "revisions.json"
# The digest and the imports of each module of 0.1.0, which named its runs by them. They stand for
# revision 1, so that those runs keep their folders. This file never changes.
_FIRST_RELEASE = layout.PACKAGE / "first_release.json"

# By each part, its revision. By the path of each module that is not as recorded, its digest.
Versions = dict[str, int | str]


def _path(module: str) -> str:
    return module.replace(".", "/") + ".py"


class Revisions:
    def __init__(self, code: Code) -> None:
        recorded = files.read_json(RECORDED)
        self.parts: dict[str, files.Settings] = recorded["parts"]
        self._sources: dict[str, str] = recorded["sources"]
        self._first_release = files.read_json(_FIRST_RELEASE)
        self._code = code
        self.identify = cache(self._identify)

    def _identify(self, *modules: str) -> tuple[str, Versions]:
        """The digest that stands for these modules in a name, and what it was made from."""
        edited = {
            module: source
            for module, source in self._code.reached_from(modules).items()
            if source != self._sources.get(module)
        }
        parts = self.parts.keys() & modules
        plugins = set(modules) - parts
        borrowed = {module for plugin in plugins for module in self._code.imported_by(plugin)}
        lenders = self._parts_behind(borrowed.difference(self._code.reached_from(parts)))
        revisions = {part: self.parts[part]["revision"] for part in parts | lenders}
        later = {
            f"{part} revision": revision
            for part, revision in revisions.items()
            if revision > 1 or part not in self._first_release
        }
        name = digest(self._as_first_released(parts | borrowed) | later | edited)
        return name, revisions | {_path(module): source for module, source in edited.items()}

    def _parts_behind(self, modules: set[str]) -> set[str]:
        """For each module that a plugin imports, the smallest part that is or imports it."""
        parts = set()
        for module in modules:
            reached = {part: self._code.reached_from([part]) for part in self.parts}
            if users := [(len(used), part) for part, used in reached.items() if module in used]:
                parts.add(min(users)[1])
        return parts

    def _as_first_released(self, modules: Iterable[str]) -> dict[str, str]:
        then = self._first_release
        reached = with_imports(then.keys() & modules, lambda module: then[module]["imports"])
        return {module: then[module]["digest"] for module in reached}

    def changes(self, then: Versions, now: Versions) -> list[str]:
        """In words. 0.1.0 recorded no versions, and had revision 1 of each part."""
        changes = []
        for name in sorted(then.keys() | now.keys()):
            if name.endswith(".py") and then.get(name) != now.get(name):
                changes.append(f"{name} has changed")
            elif name in self.parts and then.get(name, 1) != now.get(name, 1):
                changes.append(self.parts[name].get("change", f"{name} has another revision"))
        return changes
