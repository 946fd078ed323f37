"""Store a few-shot model's distances on the test and validation episodes."""

from pathlib import Path
from typing import Any

import numpy as np

from osrflow import files, parts
from osrflow.data.dataset import Dataset
from osrflow.data.episode_outputs import UNSEEN, EpisodeOutputs
from osrflow.data.episodes import Episodes, draw_episodes
from osrflow.data.split import Subset
from osrflow.errors import Diverged
from osrflow.few_shot.calibration import save_calibration
from osrflow.few_shot.evaluation import Embeddings, validation_episodes
from osrflow.models.few_shot import FewShotNetwork
from osrflow.models.store import load_model
from osrflow.stages.entry import Stage, run_stage
from osrflow.training.hardware import claim_hardware
from osrflow.training.images import Images
from osrflow.training.record import load_data


def _queries(episodes: Episodes) -> np.ndarray:
    return np.hstack([episodes.seen, episodes.unseen])


def evaluate(embeddings: Embeddings, episodes: Episodes) -> EpisodeOutputs:
    count, ways, shots = episodes.support.shape
    everything = np.hstack([episodes.support.reshape(count, -1), _queries(episodes)])
    of_support, of_queries = np.split(
        embeddings.distances(episodes.support, everything), [ways * shots], axis=1
    )
    labels = np.hstack([episodes.labels, np.full_like(episodes.unseen, UNSEEN)])
    return EpisodeOutputs(of_queries, labels, of_support.reshape(count, ways, shots, ways))


def _example(
    embeddings: Embeddings, episodes: Episodes, dataset: Dataset, subset: Subset
) -> dict[str, Any]:
    """The first episode's images and, where embeddings are vectors, those too."""
    support, queries = episodes.support[0], _queries(episodes)[0]
    example = {
        "support_images": dataset.images[subset.indices[support]],
        "query_images": dataset.images[subset.indices[queries]],
        "support_classes": np.array(subset.classes)[subset.labels[support[:, 0]]],
        "query_classes": np.array(subset.classes)[subset.labels[queries]],
    }
    means, precisions = embeddings.classes(episodes.support[:1])
    if precisions is not None and means.ndim == 3:
        vectors = {
            "features": embeddings.of(queries)[:, 0],
            "means": means[0],
            "precisions": precisions[0],
        }
        example |= {name: tensor.cpu().numpy() for name, tensor in vectors.items()}
    return example


def calibrate(
    network: FewShotNetwork, images: Images, episodes: Episodes, folder: Path
) -> EpisodeOutputs:
    """With the crops of testing, so that a threshold or a tail fitted here holds there.

    The embeddings are freed on return: ten crops of both subsets would double the memory.
    """
    embeddings = Embeddings.compute(network, images, testing=True)
    save_calibration(embeddings, images.labels, np.ones(len(images), bool), folder)
    return evaluate(embeddings, episodes)


def _arrays(outputs: EpisodeOutputs, episodes: Episodes, subset: Subset) -> dict[str, Any]:
    return {key: value for key, value in vars(outputs).items() if value is not None} | {
        "support_indices": subset.indices[episodes.support],
        "query_indices": subset.indices[_queries(episodes)],
        "classes": subset.classes,
    }


def main(stage: Stage) -> None:
    dataset, split = load_data(stage)
    subsets = split.subsets
    shape, seed = stage.settings["episode"], stage.settings["seed"]
    val = validation_episodes(subsets["val"].labels, shape, seed)
    test = draw_episodes(subsets["test"].labels, shape, stage.settings["count"], seed, "test")
    with claim_hardware(stage.device, "float32", stage.threads) as hardware:
        network = load_model(stage.inputs["run"], hardware.device)
        assert isinstance(network, FewShotNetwork)
        images = Images(dataset.images, subsets["val"], hardware.device)
        outputs = {"val": calibrate(network, images, val, stage.folder)}
        images = Images(dataset.images, subsets["test"], hardware.device)
        embeddings = Embeddings.compute(network, images, testing=True)
        outputs["test"] = evaluate(embeddings, test)
        if not all(np.isfinite(found.distances).all() for found in outputs.values()):
            raise Diverged(stage.inputs["run"].name, "its outputs are not finite")
        groups = {
            "val": _arrays(outputs["val"], val, subsets["val"]),
            "test": _arrays(outputs["test"], test, subsets["test"]),
            "example": _example(embeddings, test, dataset, subsets["test"]),
        }
        arrays = {
            f"{name}_{key}": value for name, group in groups.items() for key, value in group.items()
        }
        if detector := stage.settings.get("detector"):
            arrays["test_counterfactual"], arrays["samples"] = parts.load(
                "detector", detector["name"]
            ).detect(
                embeddings,
                images,
                test.support,
                _queries(test),
                outputs["val"],
                stage.inputs["generator"],
                detector,
            )
    with files.atomic(stage.folder / files.EPISODES) as partial:
        np.savez_compressed(partial, **arrays)
    print(f"{len(test.support)} test episodes from {len(images):,} images")


if __name__ == "__main__":
    run_stage(main)
