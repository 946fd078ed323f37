"""The model that a study delivers: why it was chosen, and how it did on each class."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from osrflow import files
from osrflow.data.layouts.listing import UNKNOWN
from osrflow.publishing import usage
from osrflow.reporting.exhibit import Entry, Exhibit, Table, summarise
from osrflow.reporting.plotting import new_figure
from osrflow.reporting.results import (
    BALANCED_ACCURACY,
    Measure,
    Result,
    Results,
    by_series,
    finished,
)

_MOST_IN_A_MATRIX = 40
_HELD_OUT = "(unknown images)"


def _rate(metric: str, title: str, score: str, split: str = "test") -> Measure:
    return Measure(metric, title, score, split, percent=True, decimals=1)


@dataclass(frozen=True)
class Delivered:
    results: Results

    @property
    def _series(self) -> dict[tuple[str, str], list[Result]]:
        study = self.results.settings["delivering_study"]
        return by_series(cell for cell in finished(self.results.all) if cell.study == study)

    @property
    def _seeds(self) -> list[Result]:
        decision = self.results.decision
        return self._series[decision["variant"], decision["condition"]]

    def summary(self) -> files.Settings:
        decision, seeds = self.results.decision, self._seeds
        return decision | {
            "command": usage(self.results.root / self.results.settings["name"] / files.DELIVERED),
            "recipe": self.results.series_title(decision["variant"], decision["condition"]),
            "caught": summarise(seeds, _rate("caught", "", decision["score"])),
            "unknown_images": min(cell.summary["images"]["unknown"] for cell in seeds),
            "kept": summarise(seeds, _rate("kept", "", decision["score"])),
            "accuracy": summarise(seeds, replace(BALANCED_ACCURACY, decimals=1)),
        }

    def _choice(self) -> Table:
        decision, rows = self.results.decision, []
        for series, seeds in self._series.items():
            given = seeds[0].settings["score"]
            tried = {
                s: summarise(seeds, _rate("balanced_oscr", "", s, "val"))
                for s in (decision["scores"] if given == "auto" else [given])
            }
            score = (
                max(tried, key=lambda name: tried[name].mean or 0)
                if any(e.values for e in tried.values()) or decision["score"] not in tried
                else decision["score"]
            )
            chosen = series == (decision["variant"], decision["condition"])
            measures = [
                replace(BALANCED_ACCURACY, split="val"),
                BALANCED_ACCURACY,
                _rate("caught", "", score),
                _rate("kept", "", score),
            ]
            title = self.results.series_title(*series) + " (chosen)" * chosen
            rows.append(
                [Entry(title), Entry(score), tried[score], *(summarise(seeds, m) for m in measures)]
            )
        header = [
            "Recipe",
            "Score",
            "Validation OSCR (%) ↑",
            "Validation balanced accuracy (%) ↑",
            "Balanced accuracy (%) ↑",
            "Unknown images caught (%) ↑",
            "Known images kept (%)",
        ]
        return Table(header, rows, 2)

    def _answers(self) -> tuple[Counter[tuple[str, str]], Counter[tuple[str, str]]]:
        """Over all seeds, the counts of each class and answer: while known, and while held out."""
        score, counts = (
            self.results.decision["score"],
            (Counter[tuple[str, str]](), Counter[tuple[str, str]]()),
        )
        for cell in self._seeds:
            stored, classes = cell.scores(), cell.summary["classes"]
            for count, side, prefix in zip(
                counts, ("known", "unknown"), ("", "unknown_"), strict=True
            ):
                accepted = stored[f"{score}_{side}"] <= stored[f"{score}_threshold"]
                answers = np.where(
                    accepted, np.array(classes["known"])[stored[f"{prefix}predicted"]], UNKNOWN
                )
                count.update(
                    zip(
                        np.array(classes[side])[stored[f"{prefix}labels"]].tolist(),
                        answers.tolist(),
                        strict=True,
                    )
                )
        return counts

    def _on_validation(self, trained: list[int]) -> Table:
        decision = self.results.decision
        counts = zip(decision["classes"], trained, *decision["validation"].values(), strict=True)
        rows = [
            [Entry(name), Entry(str(count)), Entry(str(n)), _share(kept, n), _share(correct, n)]
            for name, count, n, kept, correct in counts
        ]
        return Table(["Class", "Training images", "n", "Kept (%)", "Kept and correct (%)"], rows)

    def exhibits(self) -> list[Exhibit]:
        known, held_out = self._answers()
        classes = self.results.decision["classes"]
        record = files.read_json(
            (self.results.root / self.results.decision["evaluation"]).with_name(
                files.TRAINING_RECORD
            )
        )
        matrix, many = known.copy(), len(classes) > _MOST_IN_A_MATRIX
        for (_, answer), count in held_out.items():
            matrix[_HELD_OUT, answer] += count
        return [
            Exhibit("choice", "choice", self._choice()),
            Exhibit(
                "delivered",
                "delivered",
                self._on_validation(record["training_images"]),
                folded=many,
            ),
            Exhibit("classes", "classes", _classes(known, held_out), folded=many),
            _confusion([name for name in classes if any(name in pair for pair in matrix)], matrix),
        ]


def _share(count: int, total: int) -> Entry:
    return Entry(f"{100 * count / total:.1f}" if total else "–")


def _classes(known: Counter[tuple[str, str]], held_out: Counter[tuple[str, str]]) -> Table:
    tested, missed = (
        Counter(name for name, _ in counts.elements()) for counts in (known, held_out)
    )

    rows = [
        [
            Entry(name),
            Entry(str(tested[name])),
            _share(tested[name] - known[name, UNKNOWN], tested[name]),
            _share(known[name, name], tested[name]),
            Entry(str(missed[name])),
            _share(held_out[name, UNKNOWN], missed[name]),
        ]
        for name in sorted(tested | missed)
    ]
    header = [
        "Class",
        "n, as known",
        "Kept (%)",
        "Kept and correct (%)",
        "n, as unknown",
        "Caught (%)",
    ]
    return Table(header, rows)


def _confusion(classes: list[str], matrix: Counter[tuple[str, str]]) -> Exhibit:
    if len(classes) > _MOST_IN_A_MATRIX:
        pairs = [[*map(Entry, pair), Entry(str(count))] for pair, count in sorted(matrix.items())]
        return Exhibit(
            "confusion", "confusion", Table(["Class", "Answer", "Images"], pairs, 2), folded=True
        )
    down, across = [*classes, _HELD_OUT], [*classes, UNKNOWN]
    counts = np.array([[matrix[name, answer] for answer in across] for name in down])
    rows = [
        [Entry(name), *(Entry(str(count)) for count in row)]
        for name, row in zip(down, counts, strict=True)
    ]
    table = Table(["Class", *across], rows)
    return Exhibit(
        "confusion", "confusion", table, _matrix_figure(counts, down, across), folded=True
    )


def _matrix_figure(counts: np.ndarray, down: list[str], across: list[str]) -> Figure:
    figure = new_figure(size := min(10, 3 + 0.42 * len(down)), 0.9 * size)
    axes, shares = figure.subplots(), counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        if count:
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=7)
    axes.set_xticks(range(len(across)), [name[:24] for name in across], rotation=45, ha="right")
    axes.set_yticks(range(len(down)), [name[:24] for name in down])
    axes.set(xlabel="Answer", ylabel="Class")
    return figure
