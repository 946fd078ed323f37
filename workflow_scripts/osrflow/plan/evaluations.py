"""The settings of the jobs that follow training, and what episodes need of the data."""

from math import ceil

from osrflow.files import Settings
from osrflow.plan.catalogue import EVERY_MODELS_SCORES, OWN_SCORES, SCORES
from osrflow.plan.plugins import of_kind
from osrflow.plan.studies import Cell

# For each task: the stage that stores a model's outputs, and the one that measures them.
STAGES = {
    "classes": ("features", "metrics"),
    "few_shot": ("episodes", "episode_metrics"),
    "discovery": ("frames", "frame_metrics"),
}


def headline_score(cell: Cell) -> str:
    """The score that stands for the recipe in PEELER's tables."""
    if cell.settings["score"] != "auto":
        return cell.settings["score"]
    if cell.settings["protocol"] == "released":
        return "min_softmax"
    return OWN_SCORES.get(cell.settings["method"], "max_softmax")


def _scores(cell: Cell) -> list[str]:
    task = cell.settings["task"]
    always = EVERY_MODELS_SCORES if task == "classes" else ("max_softmax", "max_logit")
    names = {*always, headline_score(cell), *cell.settings["scores"]}
    return [name for name in SCORES[task] if name in names]


def output_settings(cell: Cell) -> Settings:
    if cell.settings["task"] != "few_shot":
        return {}
    unseen = {key: cell.settings[f"test_{key}"] for key in ("unseen_classes", "open_queries")}
    episode = cell.pick("ways", "shots", "queries") | unseen
    settings = {"seed": cell.seed, "count": cell.settings["test_episodes"], "episode": episode}
    if "counterfactual" in _scores(cell):
        settings["detector"] = {"name": "counterfactual"} | cell.pick("search_steps")
    return settings


def metric_settings(cell: Cell) -> Settings:
    settings = cell.settings
    if settings["task"] == "discovery":
        return {"seed": cell.seed} | cell.pick("annotated", "keep_relevant")
    tail = {"tail": settings["openmax_tail"]}
    own = {
        "prototype": {"distance": settings["prototype_distance"]},
        "knn": {"k": settings["neighbours"]},
        "openmax": tail,
        "openmax_bendale": tail,
    }
    scores = {"scores": {name: own.get(name, {}) for name in _scores(cell)}}
    if settings["task"] == "few_shot":
        return scores
    for name, plugin in of_kind(cell.available, "score").items():
        scores["scores"][name] = plugin.own_settings(settings)
    overlap = {"distance": settings["overlap_distance"], "bins": settings["overlap_bins"]}
    return scores | {"overlap": overlap} | cell.pick("decay_norm_scales", "keep_known")


def data_needs(cell: Cell, training: Settings) -> list[Settings]:
    """The classes and images that each subset must have, and the settings that say so."""
    needs: list[tuple[str, int, int, str]] = []
    if "images_per_class" in training:
        needs.append(("train", 0, training["images_per_class"], "batch_size"))
    if episode := training.get("episode"):
        needs.append(
            ("train", *_episode_size(episode), "ways, shots, queries, unseen_classes, open_queries")
        )
        if cell.settings["task"] == "few_shot" or training["keep_epoch"] == "best":
            needs.append(
                (
                    "val",
                    *_episode_size(cell.pick("ways", "shots", "queries")),
                    "ways, shots, queries",
                )
            )
    if episode := output_settings(cell).get("episode"):
        needs.append(
            (
                "test",
                *_episode_size(episode),
                "ways, shots, queries, test_unseen_classes, test_open_queries",
            )
        )
    if cell.settings["task"] == "discovery":
        needs += [
            (subset, 1, cell.settings["annotated"] + 1, "annotated") for subset in ("val", "test")
        ]
    return [
        dict(zip(("subset", "classes", "images", "set_by"), need, strict=True)) for need in needs
    ]


def _episode_size(episode: Settings) -> tuple[int, int]:
    unseen = episode.get("unseen_classes", 0)
    per_unseen_class = ceil(episode["open_queries"] / unseen) if unseen else 0
    return episode["ways"] + unseen, max(episode["shots"] + episode["queries"], per_unseen_class)
