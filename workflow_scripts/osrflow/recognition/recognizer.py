"""A run folder as something that answers with a class or with "unknown"."""

import math
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from osrflow import files, parts
from osrflow.data.layouts.listing import UNKNOWN
from osrflow.data.pictures import Unreadable
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.metrics.thresholds import conformal_threshold, images_needed
from osrflow.models.classifier import Classifier
from osrflow.models.few_shot import FewShotNetwork
from osrflow.models.store import load_model, read_description
from osrflow.plan.checks import number
from osrflow.plan.plugins import read_plugin
from osrflow.recognition import model_folder
from osrflow.recognition.fixed_classes import FixedClasses
from osrflow.recognition.inputs import AnyPath, Decoder, Picture, as_paths, list_unreadable
from osrflow.recognition.new_classes import NewClasses
from osrflow.recognition.support import read_support
from osrflow.training.devices import choose_device, true_float32
from osrflow.training.images import evaluation_batch, to_unit_range

_USUAL_KEEP = 0.95
_SCORED_AT_ONCE = 4096


class Prediction(NamedTuple):
    """For a file that cannot be read, `label` and `closest` are None and `score` is NaN."""

    path: str
    label: str | None  # a class, or "unknown"
    closest: str | None
    score: float  # higher is more unknown


def _register(plugins: list[Path]) -> Settings:
    """Run the plugins' files. Returns the default settings of those that are scores."""
    scores = {}
    for path in plugins:
        plugin = read_plugin(str(path))
        parts.register(path, plugin.module)
        if plugin.kind == "score":
            scores[plugin.name] = plugin.defaults
    return scores


class Recognizer:
    """A trained model, ready to name new images.

    Args:
        run: results/<name>/model, or a folder in results/runs.
        score: by default the delivered one, or else the method's own.
        keep: the share of known images that the threshold accepts.
        support: for a few-shot model, a folder of class folders or of one class's images.
        plugins: the files of the plugins that the model or the score needs.
        device: auto, cpu, cuda, or a GPU such as cuda:1.

    `notes` has sentences that the user should read, such as the classes that a run lacks.
    """

    def __init__(
        self,
        run: AnyPath,
        *,
        score: str | None = None,
        keep: float | None = None,
        support: AnyPath | None = None,
        plugins: AnyPath | Iterable[AnyPath] = (),
        device: str | torch.device = "auto",
    ) -> None:
        plugin_scores = _register(as_paths(plugins))
        self.run = Path(run).expanduser()
        model_folder.require_model(self.run)
        self.device = choose_device(device)
        self._description = read_description(self.run)
        inputs = self._description["inputs"]
        self.side = inputs["side"]
        self._decoder = Decoder(self.side, inputs.get("decoding", {}))
        self._batch_size = evaluation_batch(self.side, self.device)
        self._decision = model_folder.read_decision(self.run)
        self.keep = number(0, 1, open_low=True)(
            self._decision.get("keep", _USUAL_KEEP) if keep is None else keep, "--keep"
        )
        # Building a network draws weights, which must not move the caller's random numbers.
        with true_float32(), torch.random.fork_rng(devices=[]):
            self._judge = self._load_judge(score, support, plugin_scores)
        self.classes, self.score = self._judge.classes, self._judge.score
        self.threshold, promised = conformal_threshold(self._judge.validation_scores, self.keep)
        self.notes = []
        if promised < self.keep:
            self.notes.append(
                f"{len(self._judge.validation_scores):,} validation images are too few to keep "
                f"{100 * self.keep:g}%, which "
                f"takes {images_needed(self.keep):,}. The threshold keeps about {promised:.1%}."
            )
        if not (support or self._decision) and (note := model_folder.held_out_note(self.run)):
            self.notes.append(note)

    def _load_judge(
        self, score: str | None, support: AnyPath | None, plugin_scores: Settings
    ) -> FixedClasses | NewClasses:
        network = load_model(self.run, self.device)
        if isinstance(network, FewShotNetwork):
            if not support:
                raise UserError(
                    f"--support: the few-shot model {self.run} needs images of each class."
                )
            evaluation = model_folder.evaluation_folder(self.run, files.CALIBRATION)
            classes = read_support(Path(support).expanduser(), self._decoder)
            tensors = {name: self._tensor(images) for name, images in classes.items()}
            return NewClasses(network, evaluation, tensors, score)
        if support is not None:
            raise UserError(f"--support: {self.run} is not a few-shot model.")
        if not isinstance(network, Classifier):
            raise UserError(f"{self.run} generates images, and recognises none.")
        evaluation = model_folder.evaluation_folder(self.run, files.FEATURES)
        method = self._description["settings"]["method"]
        return FixedClasses(network, method, evaluation, self._decision, score, plugin_scores)

    def _tensor(self, images: list[np.ndarray]) -> Tensor:
        return to_unit_range(torch.from_numpy(np.stack(images)).to(self.device))

    def _batches(
        self, pictures: Iterator[Picture], seen: list[tuple[str, str | None]]
    ) -> Iterator[Tensor]:
        """`seen` gets each path, and why it cannot be read if it cannot."""
        while chunk := list(islice(pictures, self._batch_size)):
            for path, pixels in chunk:
                seen.append((path, str(pixels) if isinstance(pixels, Unreadable) else None))
            if readable := [pixels for _, pixels in chunk if isinstance(pixels, np.ndarray)]:
                yield self._tensor(readable)

    def _judged(self, batches: Iterator[Tensor]) -> Iterator[tuple[str, float]]:
        """Each image's closest class and its score."""
        if (first := next(batches, None)) is None:
            return iter(())
        with true_float32():
            closest, scores = self._judge.judge(chain([first], batches))
        return zip((self.classes[place] for place in closest), scores.tolist(), strict=True)

    def _answers(self, paths: list[Path], problems: dict[str, str]) -> Iterator[Prediction]:
        """`problems` gets the reason for each file that cannot be read."""
        pictures = self._decoder.pictures(paths)
        while True:
            seen: list[tuple[str, str | None]] = []
            judged = self._judged(self._batches(islice(pictures, _SCORED_AT_ONCE), seen))
            if not seen:
                return
            for path, problem in seen:
                if problem is None:
                    closest, score = next(judged)
                    label = closest if score <= self.threshold else UNKNOWN
                    yield Prediction(path, label, closest, score)
                else:
                    problems[path] = problem
                    yield Prediction(path, None, None, math.nan)

    def stream(self, images: AnyPath | Iterable[AnyPath]) -> Iterator[Prediction]:
        """Yield the answers as they come. After the last, unreadable files raise one UserError."""
        problems: dict[str, str] = {}
        for answer in self._answers(as_paths(images), problems):
            if answer.label is not None:
                yield answer
        if problems:
            raise UserError(list_unreadable(problems))

    def predict(self, images: AnyPath | Iterable[AnyPath]) -> list[Prediction]:
        """One answer for each image file and each frame of a video, also of those in folders.

        A file that cannot be read keeps its place in the list, without a label, and a warning
        says why. If none can be read, that is a UserError.
        """
        problems: dict[str, str] = {}
        answers = list(self._answers(as_paths(images), problems))
        if problems:
            if all(answer.label is None for answer in answers):
                raise UserError(list_unreadable(problems))
            warnings.warn(list_unreadable(problems), stacklevel=2)
        return answers
