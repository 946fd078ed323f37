"""The files of a folder, a zip or a tar, by name. An archive is read in place, never extracted."""

import os
import tarfile
import unicodedata
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from osrflow.errors import UserError

_JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError)


def composed(text: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", text)


def is_junk(name: str) -> bool:
    return name.startswith(".") or name.lower() in _JUNK


def base_name(name: str) -> str:
    return name.rpartition("/")[2]


class Tree(ABC):
    """Names are relative, with forward slashes. What systems and editors add is left out."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def names(self) -> Iterator[str]: ...

    @abstractmethod
    def open(self, name: str) -> IO[bytes]: ...

    def reading_order(self, names: list[str]) -> Iterable[int]:
        return range(len(names))

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def find(self, file_name: str) -> str | None:
        """The file of this name that is nearest the top."""
        found = (name for name in self.names() if base_name(name) == file_name)
        return min(found, key=lambda name: (name.count("/"), name), default=None)


class Folder(Tree):
    def names(self) -> Iterator[str]:
        return self._below(str(self.path), "", frozenset())

    def _below(self, folder: str, prefix: str, above: frozenset[str]) -> Iterator[str]:
        if (real := os.path.realpath(folder)) in above:
            return  # a link back to a folder that holds it
        with os.scandir(folder) as entries:
            found = [(entry.name, entry.is_dir()) for entry in entries if not is_junk(entry.name)]
        for name, is_folder in found:
            if is_folder:
                yield from self._below(f"{folder}/{name}", f"{prefix}{name}/", above | {real})
            else:
                yield prefix + name

    def open(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")


class Archive(Tree):
    def __init__(self, path: Path, members: dict[str, Any], opener: Any) -> None:
        super().__init__(path)
        self._members, self._opener = {}, opener
        for written, member in members.items():
            pieces = [piece for piece in written.replace("\\", "/").split("/") if piece.strip(".")]
            if pieces and not any(map(is_junk, pieces)):
                self._members["/".join(pieces)] = member

    def names(self) -> Iterator[str]:
        return iter(self._members)

    def open(self, name: str) -> IO[bytes]:
        if name not in self._members:
            raise FileNotFoundError(f"{self.path} holds no {name}")
        try:
            return self._opener(self._members[name])
        except (KeyError, RuntimeError) as error:  # a link to outside the tar, or a password
            raise OSError(error.args[0]) from None

    def reading_order(self, names: list[str]) -> Iterable[int]:
        """A compressed tar is unpacked from its start for every step back."""
        places = {name: place for place, name in enumerate(self._members)}
        return sorted(range(len(names)), key=lambda row: places.get(names[row], -1))


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        # macOS writes names in UTF-8 without saying so.
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        raise UserError(
            f"{path} has names that are not UTF-8. Extract it, and name the folder."
        ) from None


@contextmanager
def open_tree(path: Path) -> Iterator[Tree]:
    """A file that is no archive, such as a manifest, stands for the folder that holds it."""
    try:
        if path.is_dir():
            yield Folder(path)
        elif tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                members = {m.name: m for m in tar if m.isfile() or m.islnk() or m.issym()}
                yield Archive(path, members, tar.extractfile)
        elif zipfile.is_zipfile(path):
            with _open_zip(path) as archive:
                entries = {info.filename: info for info in archive.infolist() if not info.is_dir()}
                yield Archive(path, entries, archive.open)
        elif path.suffix.lower() in (".csv", ".tsv", ".txt", ".pickle", ".pkl"):
            yield Folder(path.parent)
        else:
            raise UserError(f"{path} is not a folder, a whole zip or tar, or a CSV or TSV.")
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise UserError(f"{path} is damaged: {cause}.") from error
