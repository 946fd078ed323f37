"""Decodes a listing's images on several cores, holding only a few in memory."""

import json
import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from osrflow.data.bit_depth import Span, common_levels
from osrflow.data.layouts.listing import Entry
from osrflow.data.pictures import Unreadable, decode, span
from osrflow.data.tree import Tree
from osrflow.errors import UserError
from osrflow.files import Settings

_CHUNK_IMAGES, _CHUNK_BYTES = 32, 2**23
_FEWEST_FOR_PROCESSES = 500

Chunk = list[tuple[int, bytes]]
# By row, the images that were not written: why one cannot be read, or the values that it uses.
Unwritten = dict[int, str | Span]


@dataclass(frozen=True)
class _Writer:
    target: Path
    offset: int
    side: int
    options: Settings  # of `decode`
    measures: bool  # an image of more than 8 bits is only measured, since its range is not known

    def __call__(self, chunk: Chunk) -> Unwritten:
        unwritten: Unwritten = {}
        with self.target.open("r+b") as file:
            for row, content in chunk:
                try:
                    if self.measures and (used := span(content)):
                        unwritten[row] = used
                    else:
                        pixels = decode(content, self.side, **self.options).tobytes()
                        os.pwrite(file.fileno(), pixels, self.offset + row * len(pixels))
                except Unreadable as error:
                    unwritten[row] = str(error)
        return unwritten


def _chunks(tree: Tree, names: dict[int, str], unwritten: Unwritten) -> Iterator[Chunk]:
    chunk: Chunk = []
    rows = list(names)
    order = tree.reading_order(list(names.values()))
    for place in tqdm(order, total=len(rows), unit=" images", mininterval=5, delay=5):
        row = rows[place]
        try:
            chunk.append((row, tree.read(names[row])))
        except OSError as error:
            unwritten[row] = error.strerror or str(error)
        if len(chunk) == _CHUNK_IMAGES or sum(len(content) for _, content in chunk) > _CHUNK_BYTES:
            yield chunk
            chunk = []
    yield chunk


def _write_all(
    tree: Tree, names: dict[int, str], write: Callable[[Chunk], Unwritten], cores: int
) -> Unwritten:
    unwritten: Unwritten = {}
    pending: deque[Future[Unwritten]] = deque()
    many = cores > 1 and len(names) >= _FEWEST_FOR_PROCESSES
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(cores, spawn) if many else ThreadPoolExecutor(cores) as pool:
        for chunk in _chunks(tree, names, unwritten):
            pending.append(pool.submit(write, chunk))
            if len(pending) > 2 * cores:
                unwritten |= pending.popleft().result()
        for future in pending:
            unwritten |= future.result()
    return unwritten


def decode_all(
    tree: Tree,
    entries: list[Entry],
    settings: Settings,
    side: int,
    target: Path,
    cores: int,
    options: Settings,
) -> tuple[np.memmap, Settings]:
    """Write the images as the .npy file `target`, in the order of `entries`.

    `options` are those of `decode`. Unless they have `levels`, the training images of more than
    8 bits set them. Returns the images, and the options that were used.
    """
    images = np.lib.format.open_memmap(target, "w+", np.uint8, (len(entries), side, side, 3))
    names = {row: entry.name for row, entry in enumerate(entries)}
    measures = settings["reader"] == "images" and "levels" not in options
    write = _Writer(target, images.offset, side, options, measures)
    unwritten = _write_all(tree, names, write, cores)
    if spans := {row: used for row, used in unwritten.items() if isinstance(used, Span)}:
        training = {row for row in spans if entries[row].trains} or set(spans)
        options = options | {"levels": common_levels([spans[row] for row in training])}
        for rows, set_levels in ((training, True), (spans.keys() - training, False)):
            write = replace(write, options=options | {"set_levels": set_levels}, measures=False)
            unwritten |= _write_all(tree, {row: names[row] for row in sorted(rows)}, write, cores)
    if problems := {names[row]: why for row, why in unwritten.items() if isinstance(why, str)}:
        raise UserError(_describe(problems, tree, settings))
    return images, options


def _describe(problems: dict[str, str], tree: Tree, settings: Settings) -> str:
    lines = [f"{len(problems):,} of the images in {tree.path} cannot be read:"]
    lines += [f"  {name}: {why}" for name, why in sorted(problems.items())]
    if settings["reader"] == "images":
        excluded = json.dumps([*settings.get("exclude", []), *sorted(problems)], ensure_ascii=False)
        lines += [
            "Repair them, or leave them out with this line in config.yaml:",
            f"exclude: {excluded}",
        ]
    return "\n".join(lines)
