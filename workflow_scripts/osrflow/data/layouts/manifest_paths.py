"""Finds the file that a manifest's cell means, where that is not its exact path."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from urllib.parse import unquote

from osrflow.data.layouts.listing import Part, may_be_image, some
from osrflow.data.layouts.split_names import split_name
from osrflow.data.tree import Tree, base_name, composed
from osrflow.errors import UserError

# Label Studio's addresses of a file on its machine, and of one that was uploaded to it.
_LOCAL_FILE = re.compile(r".*/data/local-files/?\?d=(.+)")
_UPLOAD = re.compile(r".*?upload/\d+/([0-9a-f]{8}-(.+))")


def part_of_path(name: str) -> Part | None:
    """The split that the nearest folder or file is named after, as in valid/_classes.csv."""
    pieces = reversed(posixpath.splitext(name)[0].split("/"))
    return next((found.part for piece in pieces if (found := split_name(piece))), None)


def _part_of_folder(name: str) -> Part | None:
    return part_of_path(f"{posixpath.dirname(name)}/")


class Locator:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.searched_for: dict[str, str] = {}  # for each file that took a search: its cell

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """Each image under its name, with and without the suffix."""
        found = defaultdict(list)
        for name in filter(may_be_image, self.tree.names()):
            file_name = composed(base_name(name))
            for key in {file_name, posixpath.splitext(file_name)[0]}:
                found[key].append(name)
        return found

    def _ending_alike(self, path: str, home: str) -> list[str]:
        """The images whose path below `home` ends as this one does, or is the end of it."""
        found = []
        for name in self._by_name.get(base_name(path), ()):
            ours = f"/{posixpath.dirname(composed(name.removeprefix(f'{home}/')))}".rstrip("/")
            theirs = f"/{posixpath.dirname(path)}".rstrip("/")
            if ours.endswith(theirs) or theirs.endswith(ours):
                found.append(name)
        return found

    def locate(self, written: str, manifest: str, part: Part) -> str:
        """The name in the tree. A file that is not found keeps its path, to be reported later."""
        path = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111
        home = posixpath.dirname(manifest)
        name = posixpath.normpath(posixpath.join(home, path))
        for form in (name, composed(name), unicodedata.normalize("NFD", name)):
            if self.tree.is_file(form):
                return form
        paths = [posixpath.normpath(path)]
        if address := _UPLOAD.fullmatch(path) or _LOCAL_FILE.fullmatch(path):
            paths = list(map(unquote, address.groups()))
        found = next(filter(None, (self._ending_alike(composed(one), home) for one in paths)), [])
        # Kaggle's train/1.jpg and test/1.jpg are two images, also where the first is missing.
        if len(found) > 1:
            found = [other for other in found if _part_of_folder(other) == part] or found
        if part == part_of_path(base_name(manifest)) == Part.TRAIN:
            found = [other for other in found if _part_of_folder(other) != Part.TEST]
        if len(found) > 1:
            raise UserError(f"'{written}' may be {some(found)}. Write the whole path.")
        if found:
            self.searched_for[found[0]] = written
        return found[0] if found else name
