"""Where a result's settings are not the papers', and which of its values that touches."""

import tomllib
from functools import cache

from osrflow import layout
from osrflow.files import Settings

_DATA_SETTINGS = ("dataset", "unknown_dataset")  # their images count, not their names
_WITHOUT_UNKNOWN_IMAGES = (
    "accuracy",
    "balanced_accuracy",
    "ssw",
    "known_norm",
    "prototype_cosine",
    "closed_cosine",
)
_WITHOUT_A_SCORE = ("overlap", "prototype_cosine", "closed_cosine", "open_cosine")


@cache
def papers() -> Settings:
    return tomllib.loads(
        (layout.WORKFLOW / "report/paper_settings.toml").read_text(encoding="utf-8")
    )


def benchmark_settings(row: str | None) -> Settings | None:
    """What the papers set for one of their benchmarks. None if they have no such row."""
    if row not in papers()["benchmarks"]:
        return None
    own = dict(papers()["benchmarks"][row])
    inherited = benchmark_settings(own.pop("like", None))
    return (inherited or papers()["all"]) | own


def setting_departures(cell: Settings, benchmark: Settings) -> dict[str, str] | None:
    """How each departing setting differs. None if the papers have no such study or variant."""
    study = papers()["studies"].get(cell["study"])
    variant = papers()["variants"].get(cell["variant"])
    if study is None or variant is None:
        return None
    expected, settings = benchmark | study | variant, cell["settings"]
    swept = cell["swept"].keys() & study.get("sweeps", ())
    unchecked = {*_DATA_SETTINGS, *swept, *_unused(cell)}
    found = {
        key: f"{key}: {value} in place of {expected[key] or 'none'}"
        for key, value in settings.items()
        if key in expected and key not in unchecked and (value or 0) != (expected[key] or 0)
    }
    if bool(settings["unknown_dataset"]) != bool(expected["unknown_dataset"]):
        # That also changes which classes are known.
        found["unknown"] = (
            f"unknown_dataset: {settings['unknown_dataset'] or 'none'} "
            f"in place of {expected['unknown_dataset'] or 'none'}"
        )
    return found | {key: f"{key}: {settings[key]}" for key in cell["plugins"]}


def _unused(cell: Settings) -> set[str]:
    """The settings that this cell's recipe never reads."""
    settings = cell["settings"]
    task, method = settings["task"], settings["method"]
    fine_tunes = method in ("counterfactual", "g_openmax")
    searches = cell["score"] == "counterfactual"
    in_episodes = task != "classes"
    as_in_the_text = settings["protocol"] == "text"
    used = {
        ("epochs", "fewest_steps"): not settings["steps"],
        ("momentum",): settings["optimizer"] == "sgd",
        ("milestones",): settings["schedule"] == "steps",
        ("l2_constant",): settings["weight_decay"] == "auto",
        ("mix_alpha",): settings["mixup"] or settings["cutmix"],
        ("backbone", "pad", "jitter"): as_in_the_text,
        ("stem",): as_in_the_text and settings["backbone"] != "convnet",
        ("batch_size",): not in_episodes,
        ("sampling",): method != "peeler",
        ("validation",): task != "few_shot",
        ("unseen_classes",): settings["open_loss"] if in_episodes else method == "peeler",
        ("open_queries",): settings["open_loss"],
        ("test_unseen_classes", "test_open_queries", "test_episodes"): task == "few_shot",
        ("confidence_beta", "confidence_rate"): method == "confidence",
        ("generator_width",): fine_tunes or searches or method == "confidence",
        ("generator_epochs", "generator_rate"): fine_tunes or searches,
        ("generated_images", "fine_tuning_epochs", "fine_tuning_rate"): fine_tunes,
        ("search_steps",): searches or method == "counterfactual",
    }
    return {key for keys, is_used in used.items() if not is_used for key in keys}


def touches(departing: str, settings: Settings, score: str, metric: str) -> bool:
    """Whether a departing setting bears on one value. Most change the model, and so all values."""
    narrow = {
        "unknown_dataset": metric not in _WITHOUT_UNKNOWN_IMAGES,
        "decay_norm_scales": bool(settings["weight_decay"]) or metric == "ssw",
        "overlap_bins": metric == "overlap",
        "overlap_distance": metric == "overlap",
        "prototype_distance": score == "prototype" and metric not in _WITHOUT_A_SCORE,
        "openmax_tail": score.startswith("openmax"),
        "neighbours": score == "knn",
        "score": bool(score) and (score == settings["score"] or settings["score"] == "auto"),
    }
    return narrow.get(departing, True)
