"""Scores images with a few-shot model, against classes that a few images define."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from osrflow import parts
from osrflow.data.episode_outputs import EpisodeOutputs
from osrflow.data.episodes import draw_episodes
from osrflow.errors import UserError
from osrflow.few_shot.calibration import load_calibration
from osrflow.few_shot.evaluation import Embeddings
from osrflow.models.few_shot import FewShotNetwork
from osrflow.plan.checks import require_member

_SCORES = ("max_logit", "max_softmax", "min_softmax")
_EPISODES, _QUERIES = 400, 5


class NewClasses:
    """The default score is the distance to the nearest class, which also serves one class."""

    @torch.inference_mode()
    def __init__(
        self,
        network: FewShotNetwork,
        evaluation: Path,
        support: dict[str, Tensor],
        score: str | None,
    ) -> None:
        self.network, self.classes, self.score = network, list(support), score or _SCORES[0]
        require_member(self.score, _SCORES, "--score", "few-shot score")
        if len(support) == 1 and self.score != _SCORES[0]:
            raise UserError(f"--score: {self.score} compares classes, and the support has one.")
        shots = [len(images) for images in support.values()]
        # The protocol `released` looks at the whole support at once, which needs equal counts.
        sets = (
            [list(support.values())]
            if len(set(shots)) == 1
            else [[images] for images in support.values()]
        )
        self._classes = [self._describe(images) for images in sets]
        self.validation_scores = self._calibrate(
            evaluation, min(shots), next(iter(support.values())).device
        )

    def _embed(self, images: Tensor) -> list[Tensor | None]:
        views = self.network.views(images, testing=True)
        found = self.network.embed(views.flatten(0, 1))
        return [None if part is None else part.unflatten(0, views.shape[:2]) for part in found]

    def _describe(self, classes: list[Tensor]) -> tuple[Tensor, Tensor | None]:
        means, spreads = zip(*map(self._embed, classes), strict=True)
        return self.network.classes(
            torch.stack(means)[None], None if spreads[0] is None else torch.stack(spreads)[None]
        )

    def _scores(self, distances: np.ndarray) -> np.ndarray:
        outputs = EpisodeOutputs(distances, np.empty(0), np.empty(0))
        return parts.load("episode_score", self.score).score(outputs, outputs, {}).ravel()

    def _calibrate(self, evaluation: Path, shots: int, device: torch.device) -> np.ndarray:
        """Validation episodes as near the support's shape as the stored images allow."""
        stored = load_calibration(evaluation)
        sizes = np.unique(stored.labels, return_counts=True)[1]
        shots = min(shots, sizes.min() - 1)
        shape = {
            "ways": min(len(self.classes), len(sizes)),
            "shots": shots,
            "queries": min(_QUERIES, sizes.min() - shots),
        }
        episodes = draw_episodes(stored.labels, shape, _EPISODES, 0, "calibration")
        embeddings = Embeddings(self.network, stored.stored, device)
        return self._scores(embeddings.distances(episodes.support, episodes.seen))

    @torch.inference_mode()
    def judge(self, batches: Iterable[Tensor]) -> tuple[np.ndarray, np.ndarray]:
        """Each image's closest class and its score."""
        rows = []
        for batch in batches:
            queries = self._embed(batch)[0]
            assert queries is not None
            rows.append(
                torch.cat([self.network.distances(queries[None], *c) for c in self._classes], dim=2)
            )
        distances = torch.cat(rows, dim=1).cpu().numpy()
        return distances[0].argmin(axis=1), self._scores(distances)
