"""Every key that a config may hold, with its range. `config.yaml` explains them."""

import re
from collections.abc import Mapping
from typing import Any

from osrflow.errors import UserError
from osrflow.plan.catalogue import ALL_SCORES, BACKBONES, FORMATS, METHODS, TASKS
from osrflow.plan.checks import (
    Check,
    auto_or,
    boolean,
    choice,
    integer,
    list_of,
    name,
    named,
    number,
    optional,
    table,
    text,
)
from osrflow.plan.plugins import Plugin, of_kind

SCALES = ("demo", "test", "quick", "paper", "own")
MOST_SEEDS = 1000

_positive = number(open_low=True)
_share = number(0, 1)
_count = integer(1, 10**6)
_position = integer(0, 10**6)


def _class(value: Any, key: str) -> str | int:
    label = text(value, key)
    return _position(label, key) if re.fullmatch(r"-?(0|[1-9]\d*)", label) else label


def _unknown(value: Any, key: str) -> int | list[str | int]:
    """A count, or a list of names or positions."""
    if not isinstance(value, list) and re.fullmatch(r"-?(?!0\d)[\d.]+", str(value)):
        return _position(value, key)
    return list_of(_class)(value, key)


def _seeds(value: Any, key: str) -> list[int]:
    """A list, or a count that stands for 0, 1, ..."""
    if isinstance(value, list) or "," in str(value):
        return list_of(integer(0, 2**32 - 1), most=MOST_SEEDS)(value, key)
    if str(value) == "0":
        raise UserError(f"{key}: a bare number counts the seeds. For seed 0 alone, write [0] or 1.")
    return list(range(integer(1, MOST_SEEDS)(value, key)))


def _folder(value: Any, key: str) -> str:
    if set(folder := text(value, key)) & set("{}"):
        raise UserError(
            f"{key}: Snakemake reads braces in a path as wildcards. Choose another folder."
        )
    return folder


def _minutes(value: Any, key: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(m|min|h|d|)", str(value).strip().lower())
    minutes = round(float(match[1]) * {"h": 60, "d": 1440}.get(match[2], 1)) if match else 0
    if minutes < 2:
        raise UserError(
            f"{key}: expected at least 2 minutes, written like 90, 12h or 2d, but got {value!r}."
        )
    return minutes


def _hexadecimal(digits: int) -> Check:
    def check(value: Any, key: str) -> str:
        if not re.fullmatch(f"[0-9a-f]{{{digits}}}", checksum := text(value, key).lower()):
            raise UserError(f"{key}: expected {digits} hexadecimal digits, but got {value!r}.")
        return checksum

    return check


def _file_names(value: Any, key: str) -> list[str]:
    """Text is split at commas. A list's entries stay whole, since a name may hold anything."""
    if isinstance(value, list):
        return list(map(str, value))
    return [] if value is None else [part.strip() for part in str(value).split(",") if part.strip()]


def _per_scale(inner: Check) -> Check:
    """One value for all scales, or one for each. The result is always one for each."""
    by_scale = table(dict.fromkeys((*SCALES, "default"), inner))
    return lambda value, key: (
        by_scale(value, key) if isinstance(value, Mapping) else {"default": inner(value, key)}
    )


SETTINGS: dict[str, Check] = {
    "task": choice(*TASKS),
    "dataset": optional(name),
    "unknown": auto_or(_unknown),
    "partitions": list_of(list_of(_position), may_be_empty=True),
    "unknown_dataset": optional(name),
    "validation": number(0, 1, open_low=True),
    "test_share": number(0, 1, open_low=True),
    "val_classes": _count,
    "test_classes": _count,
    "folds": integer(2, 1000),
    "backbone": choice(*BACKBONES),
    "width": integer(1, 512),
    "stem": choice("auto", "small", "pooled", "imagenet"),
    "pretrained": optional(text),
    "backbone_rate": number(),
    "method": choice(*METHODS),
    "epochs": _count,
    "steps": optional(integer(1, 10**9)),
    "fewest_steps": integer(0, 10**9),
    "sampling": choice("natural", "even"),
    "batch_size": integer(2, 65_536),
    "optimizer": choice("sgd", "adam"),
    "learning_rate": _positive,
    "momentum": _share,
    "schedule": choice("cosine", "steps", "constant"),
    "milestones": list_of(_share),
    "warm_up": _share,
    "keep_epoch": choice("last", "best"),
    "flip": boolean,
    "pad": _share,
    "jitter": _share,
    "weight_decay": auto_or(number()),
    "l2_constant": number(),
    "decay_norm_scales": boolean,
    "label_smoothing": _share,
    "mixup": boolean,
    "cutmix": boolean,
    "mix_alpha": _positive,
    "gaussian": boolean,
    "open_loss": number(),
    "unseen_classes": auto_or(_count),
    "protocol": choice("text", "released"),
    "ways": integer(2, 1000),
    "shots": integer(1, 1000),
    "queries": integer(1, 1000),
    "open_queries": integer(1, 10_000),
    "test_unseen_classes": _count,
    "test_open_queries": integer(1, 10_000),
    "test_episodes": integer(2, 100_000),
    "generator_width": integer(2, 512),
    "generator_epochs": _count,
    "generator_rate": _positive,
    "generated_images": _count,
    "search_steps": _count,
    "fine_tuning_epochs": _count,
    "fine_tuning_rate": _positive,
    "confidence_beta": number(),
    "confidence_rate": _positive,
    "score": choice("auto", *ALL_SCORES),
    "scores": list_of(choice(*ALL_SCORES), may_be_empty=True),
    "openmax_tail": integer(2, 10**6),
    "neighbours": _count,
    "keep_known": number(0, 1, open_low=True),
    "annotated": integer(1, 1000),
    "keep_relevant": number(0, 1, open_low=True),
    "prototype_distance": choice("euclidean", "manhattan"),
    "overlap_distance": choice("euclidean", "cosine"),
    "overlap_bins": auto_or(integer(1, 10**6)),
}

_entry_fields = table(
    {"name": name, "seeds": _seeds, "variants": list_of(name), "without": list_of(name)},
    required=["name"],
)


def _study_benchmark(value: Any, key: str) -> dict[str, Any]:
    return _entry_fields(value if isinstance(value, Mapping) else {"name": value}, key)


def _sweeps(settings: dict[str, Check]) -> Check:
    swept = settings | {"unseen_classes": _count}  # PEELER's Figure 3 has them on a numeric axis
    sweep = table(
        {key: _per_scale(list_of(check, may_be_empty=True)) for key, check in swept.items()}
    )
    return lambda value, key: list_of(sweep)(value if isinstance(value, list) else [value], key)


# Beside `images`, these may stand at the top of the config too.
DATA_SETTINGS: dict[str, Check] = {
    "side": integer(16, 512),
    "copies": choice("similar", "exact"),
    "columns": table(dict.fromkeys(("path", "label", "split", "group"), optional(text))),
}

_DATASET = DATA_SETTINGS | {
    "title": text,
    "path": optional(text),
    "urls": list_of(text),
    "sha256": _hexadecimal(64),
    "files": list_of(table({"urls": list_of(text), "md5": _hexadecimal(32)}, ["urls", "md5"])),
    "path_key": text,
}

_STUDY = {
    "title": text,
    "benchmarks": _per_scale(list_of(_study_benchmark)),
    "variants": _per_scale(list_of(name)),
    "seeds": _per_scale(_seeds),
    "deliver": boolean,
    "baseline": optional(name),
}

_CLUSTER = ("partition", "gpu_partition", "account", "qos", "gpu_type")

_TOP = {
    "name": name,
    "scale": choice(*SCALES),
    "run": list_of(name),
    "seeds": optional(_seeds),
    "device": choice("auto", "cpu", "cuda"),
    "precision": choice("auto", "float32"),
    "compile": auto_or(boolean),
    "cuda_graphs": auto_or(boolean),
    "plugins": list_of(text, may_be_empty=True),
    "threads": auto_or(integer(1, 1024)),
    "checkpoint_minutes": _positive,
    "only_finished": boolean,
    "on_code_change": choice("ask", "retrain", "keep"),
    "retrain": list_of(text, may_be_empty=True),
    "images": optional(text),
    "unknown_images": optional(text),
    "max_runtime": _minutes,
    "cluster": table(dict.fromkeys(_CLUSTER, optional(text)), _CLUSTER),
    "storage": table(
        dict.fromkeys(("data", "results", "cache"), _folder), ["data", "results", "cache"]
    ),
}


def settings_with(plugins: list[Plugin]) -> dict[str, Check]:
    scores = (*ALL_SCORES, *of_kind(plugins, "score"))
    return (
        SETTINGS
        | {key: check for plugin in plugins for key, check in plugin.checks.items()}
        | {
            "backbone": choice(*BACKBONES, *of_kind(plugins, "backbone")),
            "method": choice(*METHODS, *of_kind(plugins, "method")),
            "score": choice("auto", *scores),
            "scores": list_of(choice(*scores), may_be_empty=True),
        }
    )


def config_check(plugins: list[Plugin]) -> Check:
    settings, formats = settings_with(plugins), choice(*FORMATS, *of_kind(plugins, "dataset"))
    top = _TOP | {
        "datasets": named(table(_DATASET | {"format": formats})),
        "defaults": table(settings, required=settings),
        "benchmarks": named(
            table(settings | {"title": text, "like": optional(name), "published": optional(text)})
        ),
        "variants": named(
            table(settings | {"title": text, "combine": list_of(name, may_be_empty=True)})
        ),
        "studies": named(table(_STUDY | {"settings": table(settings), "sweep": _sweeps(settings)})),
    }
    return table(top | {"exclude": _file_names}, required=top)


# Their values are names, which must not be read as numbers: 2024_01 is not 202401.
TEXT_KEYS = {
    *("name", "title", "images", "unknown_images", "unknown", "exclude", "pretrained", "path"),
    *("data", "results", "cache", *_CLUSTER),
}

RESERVED_NAMES = {
    *SETTINGS,
    *_TOP,
    "title",
    "like",
    "published",
    "combine",
    *DATA_SETTINGS,
    "layer",
    "seed",
    "exclude",
}
