"""Scores images with a model that learned its classes in training."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from osrflow import files, parts
from osrflow.data.outputs import load_outputs
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.models.classifier import Classifier
from osrflow.plan.catalogue import FINE_TUNING_METHODS, OWN_SCORES, SCORES
from osrflow.plan.checks import require_member

_USUAL_SETTINGS = {"distance": "euclidean", "tail": 20, "k": 50}


def _stored_settings(evaluation: Path) -> Settings:
    """As the newest metrics of this evaluation had them."""
    specs = sorted(
        evaluation.glob(f"metrics-*/{files.SPEC}"), key=lambda path: path.stat().st_mtime
    )
    return files.read_json(specs[-1])["settings"]["scores"] if specs else {}


class FixedClasses:
    def __init__(
        self,
        network: Classifier,
        method: str,
        evaluation: Path,
        decision: Settings,
        score: str | None,
        plugin_scores: Settings,
    ) -> None:
        self.network, outputs = network, load_outputs(evaluation)
        self.train, self.classes = outputs["train"], outputs["train"].classes.tolist()
        self.score = score or decision.get("score") or OWN_SCORES.get(method, "max_softmax")
        stored = plugin_scores | (decision.get("scores") or _stored_settings(evaluation))
        require_member(
            self.score, list(dict.fromkeys([*SCORES["classes"], *stored])), "--score", "score"
        )
        if self.score == "counterfactual" and method not in FINE_TUNING_METHODS:
            raise UserError("--score: counterfactual needs a model that learned an unknown class.")
        self.settings = stored.get(self.score, _USUAL_SETTINGS)
        self._score = parts.load("score", self.score).score
        self.validation_scores = self._score(outputs["val"], self.train, self.settings)

    @torch.inference_mode()
    def judge(self, batches: Iterable[Tensor]) -> tuple[np.ndarray, np.ndarray]:
        """Each image's closest class and its score."""
        features = torch.cat([self.network.encoder(batch) for batch in batches])
        logits = self.network.head(features).cpu().numpy()
        queries = replace(self.train, features=features.cpu().numpy(), logits=logits)
        return logits.argmax(axis=1), self._score(queries, self.train, self.settings)
