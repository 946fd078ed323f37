"""Finds a data set's files, and identifies it by their content, wherever it lies."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from osrflow import parts
from osrflow.data.layouts.listing import Entry, Listing
from osrflow.data.limits import open_regular, require_small
from osrflow.data.tree import Tree, base_name, open_tree
from osrflow.data.video_manifest import read_manifest
from osrflow.errors import UserError
from osrflow.files import Settings

Hasher = Callable[[Tree, str, str], bytes]

_USUAL_NAMES = {
    ("cifar", 10): (
        "cifar-10-batches-py",
        "cifar-10-batches-bin",
        "cifar-10-python.tar.gz",
        "cifar-10-binary.tar.gz",
    ),
    ("cifar", 100): (
        "cifar-100-python",
        "cifar-100-binary",
        "cifar-100-python.tar.gz",
        "cifar-100-binary.tar.gz",
    ),
    ("tiny_imagenet", 200): ("tiny-imagenet-200", "tiny-imagenet-200.zip"),
    ("aircraft", 70): ("fgvc-aircraft-2013b", "fgvc-aircraft-2013b.tar.gz"),
    ("mini_imagenet", 100): (
        "MiniImagenet",
        "mini_imagenet",
        "mini-imagenet",
        "miniImageNet",
        "miniimagenet",
    ),
}


def checksum(path: Path, algorithm: str = "sha256") -> str:
    with open_regular(path) as file:
        return hashlib.file_digest(file, algorithm).hexdigest()  # type: ignore[call-overload]


def hash_member(tree: Tree, name: str, algorithm: str) -> bytes:
    """Empty for a file that cannot be read, which preparation lists with all the others."""
    try:
        with tree.open(name) as file:
            return hashlib.file_digest(file, algorithm).digest()  # type: ignore[call-overload]
    except OSError:
        return b""


def _hash_image(tree: Tree, name: str, hasher: Hasher) -> bytes:
    try:
        require_small(tree.size(name), name)
    except OSError:
        return b""
    return hasher(tree, name, "sha256")[:12]


def sha256_of(lines: Iterable[str]) -> str:
    whole = hashlib.sha256()
    for line in lines:
        whole.update(f"{line}\n".encode(errors="surrogateescape"))
    return whole.hexdigest()


def narrowed(source: Path, settings: Settings) -> Path:
    """The data set's own folder or archive, given the folder above."""
    usual = _USUAL_NAMES.get((settings["reader"], settings.get("classes", 0)), ())
    return next((source / name for name in usual if (source / name).exists()), source)


def is_named_by_its_archive(source: Path, settings: Settings) -> bool:
    """So that a local copy of an official archive names the same runs as its download."""
    return settings["reader"] in ("cifar", "tiny_imagenet", "aircraft") and source.is_file()


def _naming(source: Path, message: str) -> str:
    """A manifest's messages start with its name, and others may lack it."""
    if source.is_file() and message.startswith(source.name):
        return f"{source}{message.removeprefix(source.name)}"
    return message if str(source) in message else f"{source}: {message}"


@contextmanager
def surveyed(
    source: Path, settings: Settings, hasher: Hasher = hash_member
) -> Iterator[tuple[Tree, Listing, str]]:
    """The files, the images among them in the order in which they are stored, and a checksum."""
    source = narrowed(source, settings)
    with open_tree(source) as tree:
        try:
            listing = parts.load("layout", settings["reader"]).find(tree, source, settings)
        except (UserError, OSError, ValueError) as error:
            raise UserError(_naming(source, str(error))) from None
        if is_named_by_its_archive(source, settings):
            yield tree, listing, checksum(source)
        else:
            yield tree, listing, _identify(tree, listing, settings["reader"], hasher)


def _identify(tree: Tree, listing: Listing, reader: str, hasher: Hasher) -> str:
    if reader == "mini_imagenet" and listing.bundles:  # their published checksums are MD5s
        return sha256_of(sorted(hasher(tree, name, "md5").hex() for name in listing.bundles))
    if listing.bundles:
        return sha256_of(
            f"{hasher(tree, n, 'sha256').hex()} {base_name(n)}" for n in listing.bundles
        )
    entries, hashes = listing.entries, [b""] * len(listing.entries)
    for row in tree.reading_order([entry.name for entry in entries]):
        hashes[row] = _hash_image(tree, entries[row].name, hasher)
    order = list(range(len(entries)))
    if reader == "images":  # by content, so that renaming a file changes nothing
        for key in (
            lambda row: entries[row].original,
            lambda row: entries[row].group,
            lambda row: entries[row].part,
            hashes.__getitem__,
            lambda row: entries[row].label,
        ):
            order.sort(key=key)
        listing.entries = [entries[row] for row in order]
    return sha256_of(_line(hashes[row], entries[row]) for row in order)


def _line(content_hash: bytes, entry: Entry) -> str:
    fields = [content_hash.hex(), entry.label, entry.part, entry.group]
    return json.dumps([*fields, entry.original] if entry.original else fields)


def videos_sha256(source: Path, hash_file: Callable[[Path], str] = checksum) -> str:
    videos = [
        (video.category, video.name, sorted(set(video.spans)), list(map(hash_file, video.files)))
        for video in read_manifest(source)
    ]
    return hashlib.sha256(json.dumps(videos).encode()).hexdigest()


def counts(listing: Listing) -> dict[str, list[int]]:
    """Each class's training, validation and test images."""
    found = Counter((entry.label, int(entry.part)) for entry in listing.entries)
    return {label: [found[label, part] for part in range(3)] for label in listing.classes}
