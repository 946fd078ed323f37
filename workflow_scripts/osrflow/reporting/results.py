"""The results of a report's cells, and ways to select among them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from osrflow import files
from osrflow.files import Settings
from osrflow.reporting.departures import benchmark_settings, setting_departures, touches
from osrflow.reporting.paper_data import DataSet

Item = TypeVar("Item")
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
BALANCED_ACCURACY = Measure(
    "balanced_accuracy", "Balanced accuracy (%) ↑", percent=True, decimals=2
)
OVERLAP = Measure("overlap", "Overlap ↓", "prototype")
AUROC = Measure("auroc", "AUROC ↑", "prototype")
_THE_MODEL = Measure("", "")  # what all of its values have in common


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
    plugins: list[str]  # the settings that select one
    departures: dict[str, str] | None  # by setting; None if the papers have no such result

    def folder(self, role: str) -> Path:
        return self.root / self.folders[role]

    @cached_property
    def summary(self) -> dict[str, Any]:
        return files.read_json(self.folder("metrics") / files.METRICS)

    @cached_property
    def record(self) -> dict[str, Any]:
        return files.read_json(self.folder("run") / files.TRAINING_RECORD)

    def scores(self) -> dict[str, np.ndarray]:
        with np.load(self.folder("metrics") / files.SCORES) as stored:
            return dict(stored)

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

    def departs(self, measure: Measure) -> bool:
        """Whether this value comes from other data or settings than the paper's."""
        return self.departures is None or any(
            touches(setting, self.settings, measure.score, measure.metric)
            for setting in self.departures
        )


def group(results: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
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


def depart(results: Iterable[Result], *measures: Measure) -> bool:
    """Whether a departure touches one of these measures or, if none is given, the models."""
    return any(
        result.departs(measure)
        for result in finished(results)
        for measure in measures or [_THE_MODEL]
    )


def unfinished_seeds(results: Iterable[Result]) -> int:
    return len({result.seed for result in results if result.waits_for})


class Results:
    first_paper_studies = ("regularizers", "stacked", "adam", "depth", "l2_search")

    def __init__(self, settings: Settings, root: Path) -> None:
        self.settings, self.root = settings, root
        self.data_notes = self._read_data_notes()
        self._datasets = {
            name: DataSet(planned, self.data_notes.get(name, {}))
            for name, planned in settings["datasets"].items()
        }
        self.all = [
            Result(root, departures=self._departures(cell), **({"folders": {}} | cell))
            for cell in settings["cells"]
        ]
        delivery = settings["delivery"]
        self.decision = files.read_json(root / delivery / files.DECISION) if delivery else {}

    def _read_data_notes(self) -> dict[str, Settings]:
        """Each seed's split may leave out other images, and all of them are listed."""
        places = dict.fromkeys(
            (name, self.root / cell["folders"][role] / files.DATA_NOTES)
            for setting, role in (("unknown_dataset", "features"), ("dataset", "split"))
            for cell in self.settings["cells"]
            if "folders" in cell and (name := cell["settings"][setting])
        )
        notes: dict[str, Settings] = {}
        for name, path in places:
            if path.exists():
                stored = files.read_json(path)
                left_out = stored.get("left_out", []) + notes.get(name, {}).get("left_out", [])
                notes[name] = stored | {"left_out": sorted(set(map(tuple, left_out)))}
        return notes

    def _papers_benchmark(self, benchmark: str) -> Settings | None:
        return benchmark_settings(self.settings["benchmarks"][benchmark]["published"])

    def _departures(self, cell: Settings) -> dict[str, str] | None:
        expected, settings = self._papers_benchmark(cell["benchmark"]), cell["settings"]
        if expected is None or (found := setting_departures(cell, expected)) is None:
            return None
        for role in ("dataset", "unknown_dataset"):
            if settings[role] and expected[role]:
                found[role] = self._datasets[settings[role]].departure(
                    expected[role], settings["task"]
                )
        return {setting: words for setting, words in found.items() if words}

    def of_study(self, study: str) -> list[Result]:
        """A paper's study, without cells of a task that its tables are not about."""
        task = _PAPER_TASKS.get(study, "classes")
        return [cell for cell in self.all if (cell.study, cell.settings["task"]) == (study, task)]

    def is_a_substitute(self, cell: Result) -> bool:
        data = self._datasets[cell.settings["dataset"]]
        return data.is_a_substitute(cell.settings["task"])

    @cached_property
    def _substitutes(self) -> set[str]:
        return {cell.benchmark for cell in self.all if self.is_a_substitute(cell)}

    @cached_property
    def _on_other_data(self) -> dict[str, str]:
        """The benchmarks that name a paper's row but lack its data set, and what they have."""
        return {
            cell.benchmark: data.title
            for cell in self.all
            if (expected := self._papers_benchmark(cell.benchmark))
            and not (data := self._datasets[cell.settings["dataset"]]).is_a_copy_of(
                expected["dataset"]
            )
        }

    def benchmark_title(self, benchmark: str) -> str:
        described = self.settings["benchmarks"][benchmark]
        if benchmark in self._on_other_data and described["title"] == described["published"]:
            return f"{self._on_other_data[benchmark]} in place of {described['title']}"
        return described["title"] + " (substitute)" * (benchmark in self._substitutes)

    def published_row(self, benchmark: str) -> str | None:
        if benchmark in self._on_other_data:
            return None
        return self.settings["benchmarks"][benchmark]["published"]

    def dataset_title(self, dataset: str) -> str:
        return self._datasets[dataset].title

    def absent_rows(self, cells: Iterable[Result], rows: Iterable[str]) -> tuple[str, ...]:
        """Those of a paper's benchmarks that none of the cells is on."""
        present = {self.published_row(cell.benchmark) for cell in cells}
        return tuple(row for row in rows if row not in present)

    @cached_property
    def _reproduced(self) -> set[tuple[str, str]]:
        """The studies and benchmarks with a finished model that was trained as in a paper."""
        faithful = (cell for cell in finished(self.all) if not cell.departs(ACCURACY))
        return {(cell.study, cell.benchmark) for cell in faithful}

    @property
    def reproduces(self) -> bool:
        """Under whichever preset."""
        return bool(self._reproduced)

    def is_a_variation(self, cell: Result) -> bool:
        """Whether its study reproduces the same row of the paper, but with another benchmark."""
        row = self.published_row(cell.benchmark)
        faithful = {
            benchmark
            for study, benchmark in self._reproduced
            if study == cell.study and self.published_row(benchmark) == row
        }
        return bool(faithful) and cell.benchmark not in faithful

    @property
    def at_paper_scale(self) -> bool:
        return self.settings["scale"] == "paper" or self.reproduces

    def series_title(self, variant: str, condition: str = "") -> str:
        return self.settings["titles"].get(variant, variant) + (
            f", {condition}" if condition else ""
        )
