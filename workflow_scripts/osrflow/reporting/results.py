"""The results of a report's cells, and ways to select among them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from osrflow import files
from osrflow.files import Settings

Key = TypeVar("Key", bound=Hashable)

_PAPER_TASKS = {"few_shot": "few_shot", "ablations": "few_shot", "discovery": "discovery"}


@dataclass(frozen=True)
class Measure:
    """A metric, and how to show it."""

    metric: str
    title: str
    score: str = ""
    split: str = "test"
    percent: bool = False
    decimals: int = 3

    @property
    def factor(self) -> int:
        return 100 if self.percent else 1


ACCURACY = Measure("accuracy", "Accuracy (%) ↑", percent=True, decimals=2)
VAL_ACCURACY = Measure(
    "accuracy", "Validation accuracy (%) ↑", split="val", percent=True, decimals=2
)
OVERLAP = Measure("overlap", "Overlap ↓", "prototype")
AUROC = Measure("auroc", "AUROC ↑", "prototype")


@dataclass(frozen=True)
class Result:
    """One benchmark, variant, condition and seed of a study."""

    root: Path
    study: str
    benchmark: str
    variant: str
    condition: str
    swept: Settings
    seed: int
    fold: int | None
    score: str  # the one that stands for the recipe
    settings: Settings
    waits_for: str | None
    folders: dict[str, str]

    def folder(self, role: str) -> Path:
        return self.root / self.folders[role]

    @cached_property
    def summary(self) -> dict[str, Any]:
        return files.read_json(self.folder("metrics") / files.METRICS)

    @cached_property
    def values(self) -> dict[tuple[str, str, str], float]:
        """By split, score and metric. Empty if the cell could not run."""
        if self.waits_for:
            return {}
        return {
            (split, score, metric): value for split, score, metric, value in self.summary["values"]
        }

    def value(self, measure: Measure) -> float | None:
        value = self.values.get((measure.split, measure.score, measure.metric))
        return None if value is None else value * measure.factor


def group(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return dict(groups)


def by_benchmark(results: Iterable[Result]) -> dict[str, list[Result]]:
    return group(results, lambda result: result.benchmark)


def by_series(results: Iterable[Result]) -> dict[tuple[str, str], list[Result]]:
    """A series is a variant under one condition. Within a benchmark, its results differ by seed."""
    return group(results, lambda result: (result.variant, result.condition))


def finished(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if not result.waits_for]


class Results:
    def __init__(self, settings: Settings, root: Path) -> None:
        self.settings = settings
        self.all = [Result(root, **({"folders": {}} | cell)) for cell in settings["cells"]]

    def of_study(self, study: str) -> list[Result]:
        """A paper's study, without cells of a task that its tables are not about."""
        task = _PAPER_TASKS.get(study, "classes")
        return [cell for cell in self.all if (cell.study, cell.settings["task"]) == (study, task)]

    def benchmark_title(self, benchmark: str) -> str:
        return self.settings["benchmarks"][benchmark]["title"]

    def published_row(self, benchmark: str) -> str | None:
        return self.settings["benchmarks"][benchmark]["published"]

    def dataset_title(self, dataset: str) -> str:
        return self.settings["datasets"][dataset]["title"]

    def series_title(self, variant: str, condition: str = "") -> str:
        return self.settings["variants"][variant] + (f", {condition}" if condition else "")
