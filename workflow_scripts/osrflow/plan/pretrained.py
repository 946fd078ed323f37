"""Where a run's pretrained weights come from, and which network they belong to."""

import re
from dataclasses import dataclass
from pathlib import Path

from osrflow.files import Settings
from osrflow.plan.job import Job, Jobs
from osrflow.plan.sources import describe_local
from osrflow.plan.studies import Cell

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")


@dataclass(frozen=True)
class Weights:
    identity: Settings
    path: Path
    download: Job | None = None


def locate(cell: Cell, jobs: Jobs, storage: dict[str, Path]) -> Weights:
    name, key = cell.settings["pretrained"], cell.origins["pretrained"]
    path = Path(name).expanduser()
    if _HUB_NAME.fullmatch(name) and not (path.exists() or name.endswith(_FILE_SUFFIXES)):
        path = storage["data"] / "weights" / name.replace("/", "--") / "model.safetensors"
        wanted = {"repository": name, "path_key": key}
        return Weights(
            {"name": name}, path, jobs.add("download", "downloads/weights", wanted, {}, source=path)
        )
    path = path / "model.safetensors" if path.is_dir() else path
    return Weights(describe_local(path, {"reader": "weights"}, key, storage["cache"]), path)


def named_backbone(weights: str) -> str | None:
    named = re.search(r"resnet-?(18|34|50|101)(?!\d)", Path(weights).name.lower())
    return f"resnet{named[1]}" if named else None


def backbone_of(cell: Cell) -> str:
    """Weights named like resnet50 choose that backbone, unless a study compares backbones."""
    chosen, weights = cell.settings["backbone"], cell.settings["pretrained"]
    named = named_backbone(weights or "") or chosen
    if named != chosen and cell.origins["backbone"].startswith(("variants", "studies")):
        raise cell.refuse("backbone", f"the weights {weights} are not a {chosen}'s.")
    return named
