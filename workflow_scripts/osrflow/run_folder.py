"""A run's model and its training record, which no rebuild may lose."""

import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from osrflow import files
from osrflow.integrity import is_whole

REPLACED = re.compile(r"replaced(-\d+)?-(model\.safetensors|training\.json|samples\.npy)")
_JOB_FOLDER = re.compile(r"(eval|metrics|illustrations)-[0-9a-f]{10}")


def read_record(run: Path) -> files.Settings:
    """Empty if it is missing or damaged."""
    return files.read_json_or(run / files.TRAINING_RECORD, {})


def write_record(run: Path, record: files.Settings) -> None:
    """Twice, since only training again could make it anew."""
    files.write_json(run / files.RECORD_COPY, record)
    files.write_json(run / files.TRAINING_RECORD, record)


def is_trained(run: Path) -> bool:
    return is_whole(run / files.MODEL) and is_whole(run / files.TRAINING_RECORD)


def damage(run: Path) -> str | None:
    """What to tell the user about a run that was trained, and is no longer whole."""
    if not (run / files.MODEL).exists() or is_trained(run):
        return None
    name = files.TRAINING_RECORD if is_whole(run / files.MODEL) else files.MODEL
    return (
        f"{run / name} is {'damaged' if (run / name).exists() else 'missing'}. "
        f"Restore it from a copy, or train the run again: --config retrain={run.name}"
    )


def divergence(run: Path) -> str | None:
    if not (path := run / files.FAILURE).exists():
        return None
    return path.read_text(errors="replace") or f"{run.name} diverged."


def set_aside(run: Path) -> None:
    """Make room for a new model. Each earlier one keeps its record and a name of its own."""
    (run / files.FAILURE).unlink(missing_ok=True)
    if not (run / files.MODEL).exists():
        return
    prefixes = ("replaced-" if number == 1 else f"replaced-{number}-" for number in count(1))
    prefix = next(free for free in prefixes if not (run / f"{free}{files.MODEL}").exists())
    side_files = [*run.glob(files.TRAINING_RECORD), *run.glob(files.SAMPLES)]
    for path in side_files:
        shutil.copy2(path, run / f"{prefix}{path.name}")
    (run / files.MODEL).rename(run / f"{prefix}{files.MODEL}")
    for path in (run / files.RECORD_COPY, *side_files):
        path.unlink(missing_ok=True)


def evaluation_folders(folder: Path) -> Iterator[Path]:
    """The folders of the jobs below a run, each after those inside it."""
    for inner in folder.iterdir():
        if _JOB_FOLDER.fullmatch(inner.name) and inner.is_dir() and not inner.is_symlink():
            yield from evaluation_folders(inner)
            yield inner


def training_of(run: Path) -> str | None:
    """What tells apart two trainings of a run: `retrain` gives a new model under the old name."""
    return read_record(run).get("finished")


def models_behind(folders: Iterable[Path]) -> dict[str, str | None]:
    """For each run that these jobs are, or were computed from, which training of it that was."""
    models = {}
    for folder in folders:
        if (folder / files.MODEL).exists():
            models[f"runs/{folder.name}"] = training_of(folder)
        else:
            models |= files.read_json_or(folder / files.MODELS_BEHIND, {})
    return models
