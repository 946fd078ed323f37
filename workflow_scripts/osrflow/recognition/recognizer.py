"""A run folder as something that answers with a class or with "unknown"."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from osrflow import files, parts
from osrflow.data.layouts import class_folders
from osrflow.data.layouts.listing import UNKNOWN
from osrflow.data.pictures import Unreadable
from osrflow.data.tree import Folder, composed
from osrflow.errors import UserError
from osrflow.metrics.thresholds import conformal_threshold, images_needed
from osrflow.models.classifier import Classifier
from osrflow.models.few_shot import FewShotNetwork
from osrflow.models.store import load_model, read_description
from osrflow.plan.checks import number
from osrflow.plan.plugins import read_plugin
from osrflow.recognition.fixed_classes import FixedClasses
from osrflow.recognition.inputs import Picture, find_files, pictures
from osrflow.recognition.new_classes import NewClasses
from osrflow.training.images import evaluation_batch, to_unit_range

AnyPath = str | PathLike[str]

_USUAL_KEEP = 0.95
_SCORED_AT_ONCE = 4096


class Prediction(NamedTuple):
    path: str
    label: str  # a class, or "unknown"
    closest: str
    score: float  # higher is more unknown


def _listed(problems: list[str]) -> UserError:
    return UserError("\n  ".join([f"{len(problems):,} of the images cannot be read:", *problems]))


class Recognizer:
    """`keep` is the share of known images that the threshold accepts. `support` is a folder of
    class folders, or of one class's images, for a few-shot model. `notes` has what to know."""

    def __init__(
        self,
        run: AnyPath,
        *,
        score: str | None = None,
        keep: float | None = None,
        support: AnyPath | None = None,
        plugins: Iterable[AnyPath] = (),
        device: str = "auto",
    ) -> None:
        for path in plugins:
            parts.register(Path(path).expanduser(), read_plugin(str(path)).module)
        self.run = Path(run).expanduser()
        if not (self.run / files.MODEL).exists():
            raise UserError(
                f"{self.run} holds no {files.MODEL}. "
                "Name results/<name>/model, or a folder in results/runs."
            )
        if device == "cuda" and not torch.cuda.is_available():
            raise UserError("--device: no CUDA GPU is visible.")
        self.device = torch.device(
            "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
        )
        description = read_description(self.run)
        self.side = description["inputs"]["side"]
        self._batch_size = evaluation_batch(self.side, self.device)
        decision = self._stored(files.DECISION)
        network = load_model(self.run, self.device)
        self._judge: FixedClasses | NewClasses
        if isinstance(network, FewShotNetwork) != (support is not None):
            raise UserError(
                f"--support: {self.run} is not a few-shot model."
                if support
                else f"--support: the few-shot model {self.run} needs images of each class."
            )
        if isinstance(network, FewShotNetwork) and support:
            self._judge = NewClasses(
                network,
                self._evaluation(files.CALIBRATION),
                self._support(Path(support).expanduser()),
                score,
            )
        elif isinstance(network, Classifier):
            method = description["settings"]["method"]
            self._judge = FixedClasses(
                network, method, self._evaluation(files.FEATURES), decision, score
            )
        else:
            raise UserError(f"{self.run} generates images, and recognises none.")
        self.classes, self.score = self._judge.classes, self._judge.score
        self.keep = number(0, 1, open_low=True)(
            decision.get("keep", _USUAL_KEEP) if keep is None else keep, "--keep"
        )
        self.threshold, promised = conformal_threshold(self._judge.validation_scores, self.keep)
        self.notes = []
        if promised < self.keep:
            self.notes.append(
                f"{len(self._judge.validation_scores):,} validation images are too few to keep "
                f"{100 * self.keep:g}%, which "
                f"takes {images_needed(self.keep):,}. The threshold keeps about {promised:.1%}."
            )
        if not support and (lacking := self._stored(files.TRAINING_RECORD).get("held_out")):
            self.notes.append(f"This run held out, and does not know: {', '.join(lacking)}.")

    def _stored(self, name: str) -> files.Settings:
        return files.read_json(self.run / name) if (self.run / name).exists() else {}

    def _evaluation(self, name: str) -> Path:
        found = [*self.run.glob(name), *self.run.glob(f"eval-*/{name}")]
        if not found:
            raise UserError(
                f"{self.run} has no {name} to set a threshold from. "
                "Let the workflow finish, and copy the whole folder."
            )
        if not zipfile.is_zipfile(newest := max(found, key=lambda path: path.stat().st_mtime)):
            raise UserError(f"{newest} is cut short. Copy it again.")
        return newest.parent

    def _support(self, folder: Path) -> dict[str, Tensor]:
        if not folder.is_dir():
            raise UserError(f"--support: {folder} is not a folder.")
        names = list(Folder(folder).names())
        try:
            entries = sorted(class_folders.entries(names))
        except UserError as error:
            raise UserError(f"--support: {folder}: {error}") from None
        one_class = all(entry.label == UNKNOWN for entry in entries)
        classes, problems = defaultdict(list), []
        paths = [folder / entry.name for entry in entries]
        for entry, (path, pixels) in zip(entries, pictures(paths, self.side), strict=True):
            if isinstance(pixels, Unreadable):
                problems.append(f"{path}: {pixels}")
            elif one_class or entry.label != UNKNOWN:
                classes[
                    composed(Path(path).absolute().parent.name) if one_class else entry.label
                ].append(pixels)
        if problems:
            raise _listed(problems)
        return {name: self._tensor(images) for name, images in sorted(classes.items())}

    def _tensor(self, images: list[np.ndarray]) -> Tensor:
        return to_unit_range(torch.from_numpy(np.stack(images)).to(self.device))

    def _batches(
        self, found: Iterator[Picture], paths: list[str], problems: list[str]
    ) -> Iterator[Tensor]:
        while chunk := list(islice(found, self._batch_size)):
            problems += [f"{path}: {why}" for path, why in chunk if isinstance(why, Unreadable)]
            if readable := [
                (path, pixels) for path, pixels in chunk if isinstance(pixels, np.ndarray)
            ]:
                paths += [path for path, _ in readable]
                yield self._tensor([pixels for _, pixels in readable])

    def stream(self, images: Iterable[AnyPath]) -> Iterator[Prediction]:
        """Unreadable files raise one UserError, after all other predictions."""
        found = pictures(find_files(Path(path).expanduser() for path in images), self.side)
        problems: list[str] = []
        while True:
            paths: list[str] = []
            batches = islice(
                self._batches(found, paths, problems),
                max(1, _SCORED_AT_ONCE // self._batch_size),
            )
            if (first := next(batches, None)) is None:
                break
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                closest, scores = self._judge.judge(chain([first], batches))
            for path, position, score in zip(paths, closest, scores.tolist(), strict=True):
                name = self.classes[position]
                yield Prediction(path, name if score <= self.threshold else UNKNOWN, name, score)
        if problems:
            raise _listed(problems)

    def predict(self, images: AnyPath | Iterable[AnyPath]) -> list[Prediction]:
        """For image files, folders of them, and videos."""
        return list(self.stream([images] if isinstance(images, str | PathLike) else images))
