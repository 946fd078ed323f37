"""The few-shot Counterfactual baseline (Liu et al. 2020, §5.2).

Each episode fits a two-class classifier to its support images and their counterfactuals.
"""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from osrflow.data.episode_outputs import EpisodeOutputs
from osrflow.few_shot.evaluation import Embeddings
from osrflow.files import Settings
from osrflow.models.autoencoder import Autoencoder
from osrflow.models.few_shot import FewShotNetwork
from osrflow.models.store import load_model
from osrflow.scores.episodic.activations import other_class_distance
from osrflow.training.images import Images, to_bytes, to_unit_range
from osrflow.training.latent_search import counterfactuals

_SEARCHED_AT_ONCE = 128


def _logits(
    network: FewShotNetwork, classes: tuple[Tensor, Tensor | None], offset: float, images: Tensor
) -> Tensor:
    embeddings, _ = network.embed(network.views(images, testing=False).flatten(0, 1))
    queries = embeddings.unflatten(0, (len(classes[0]), -1, 1))
    return offset - network.distances(queries, *classes).flatten(0, 1)


def detect(
    embeddings: Embeddings,
    images: Images,
    support: np.ndarray,
    queries: np.ndarray,
    val: EpisodeOutputs,
    generator: Path,
    settings: Settings,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's log-odds of being a counterfactual, and the first images made."""
    network, offset = embeddings.network, other_class_distance(val)
    autoencoder = load_model(generator, images.device)
    assert isinstance(autoencoder, Autoencoder)
    starts, size = support.reshape(len(support), -1), max(1, _SEARCHED_AT_ONCE // support[0].size)
    scores = []
    samples: list[np.ndarray] = []
    for first in range(0, len(support), size):
        chunk = slice(first, first + size)
        originals = to_unit_range(next(images.batches(starts[chunk].reshape(1, -1))))
        classify = partial(_logits, network, embeddings.classes(support[chunk]), offset)
        made = counterfactuals(autoencoder, classify, originals, settings["search_steps"])
        samples = samples or [to_bytes(originals).cpu().numpy(), to_bytes(made).cpu().numpy()]
        views = network.views(made, testing=True)
        with torch.no_grad():
            fake = network.pooled(
                network.embed(views.flatten(0, 1))[0].unflatten(0, views.shape[:2])
            )
        for real, fakes, asked in zip(
            starts[chunk], fake.split(starts.shape[1]), queries[chunk], strict=True
        ):
            known, tested = (
                network.pooled(embeddings.of(positions)) for positions in (real, asked)
            )
            scores.append(
                _two_class_scores(*(part.cpu().numpy() for part in (known, fakes, tested)))
            )
    return np.stack(scores), np.stack(samples)


def _two_class_scores(real: np.ndarray, fake: np.ndarray, queries: np.ndarray) -> np.ndarray:
    classifier = make_pipeline(StandardScaler(with_std=False), LogisticRegression(max_iter=1000))
    classifier.fit(np.vstack([real, fake], dtype=np.float64), np.repeat([0, 1], len(real)))
    return classifier.decision_function(queries.astype(np.float64))
