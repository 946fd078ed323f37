"""Decodes a listing's images on several cores, holding only a few in memory."""

import json
import multiprocessing
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from osrflow.data.pictures import Unreadable, decode, read_limited
from osrflow.data.tree import Tree
from osrflow.errors import UserError
from osrflow.files import Settings

_CHUNK_IMAGES, _CHUNK_BYTES = 32, 2**23
_FEWEST_FOR_PROCESSES = 500

Chunk = list[tuple[int, bytes]]
Problems = dict[int, str]


def _write_chunk(chunk: Chunk, target: Path, offset: int, side: int, banner: int) -> Problems:
    problems = {}
    with target.open("r+b") as file:
        for row, content in chunk:
            try:
                pixels = decode(content, side, banner)
            except Unreadable as error:
                problems[row] = str(error)
            else:
                os.pwrite(file.fileno(), pixels.tobytes(), offset + row * pixels.nbytes)
    return problems


def _chunks(tree: Tree, names: list[str], problems: Problems) -> Iterator[Chunk]:
    chunk: Chunk = []
    for row in tqdm(
        tree.reading_order(names), total=len(names), unit=" images", mininterval=5, delay=5
    ):
        try:
            with tree.open(names[row]) as file:
                chunk.append((row, read_limited(file)))
        except (OSError, Unreadable) as error:
            problems[row] = getattr(error, "strerror", None) or str(error)
        if len(chunk) == _CHUNK_IMAGES or sum(len(content) for _, content in chunk) > _CHUNK_BYTES:
            yield chunk
            chunk = []
    yield chunk


def decode_all(
    tree: Tree,
    names: list[str],
    settings: Settings,
    side: int,
    target: Path,
    cores: int,
    banner: int,
) -> np.memmap:
    """Write the images as the .npy file `target`, in the order of `names`."""
    images = np.lib.format.open_memmap(target, "w+", np.uint8, (len(names), side, side, 3))
    problems: Problems = {}
    pending: deque[Future[Problems]] = deque()
    many = cores > 1 and len(names) >= _FEWEST_FOR_PROCESSES
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(cores, spawn) if many else ThreadPoolExecutor(cores) as pool:
        for chunk in _chunks(tree, names, problems):
            pending.append(pool.submit(_write_chunk, chunk, target, images.offset, side, banner))
            if len(pending) > 2 * cores:
                problems |= pending.popleft().result()
        for future in pending:
            problems |= future.result()
    if problems:
        raise UserError(
            _describe({names[row]: why for row, why in problems.items()}, tree, settings)
        )
    return images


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
