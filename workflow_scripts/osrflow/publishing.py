"""Copies a chosen model into a folder that holds all that is needed to use it."""

import shlex
import shutil
import tempfile
from pathlib import Path

from osrflow import files


def usage(model: Path) -> str:
    return f"osrflow predict {shlex.quote(str(model))} IMAGES..."


def publish(decision: files.Settings, results: Path, model: Path) -> None:
    """The folder changes as a whole, so that no model ever has another's threshold."""
    evaluation = results / decision["evaluation"]
    model.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=files.PARTIAL_PREFIX, dir=model.parent) as scratch:
        (new := Path(scratch) / "new").mkdir()
        for name in (files.MODEL, files.TRAINING_RECORD):
            shutil.copyfile(evaluation.parent / name, new / name)
        shutil.copyfile(evaluation / files.FEATURES, new / files.FEATURES)
        files.write_json(new / files.DECISION, decision)
        if model.exists():
            for path in model.iterdir():
                if not (new / path.name).exists():  # the user's own
                    (shutil.copytree if path.is_dir() else shutil.copy2)(path, new / path.name)
            model.rename(Path(scratch) / "old")
        new.rename(model)
