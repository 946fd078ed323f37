"""Refuses a study that would show the same results under two names."""

from collections import defaultdict
from itertools import groupby

from osrflow.errors import UserError
from osrflow.plan.builder import Builder
from osrflow.plan.evaluations import headline_score
from osrflow.plan.obstacles import obstacles_to
from osrflow.plan.studies import Cell

# What a cell shows: its metrics' folder, and the score that stands for it.
_Results = list[tuple[Cell, tuple[str, str]]]


def _twins(results: _Results, axis: str) -> tuple[str, str] | None:
    """Two benchmarks, variants or conditions that have all their results in common."""
    by_name = defaultdict(list)
    for cell, result in results:
        by_name[getattr(cell, axis)].append(result)
    first_with: dict[tuple[tuple[str, str], ...], str] = {}
    for name, shown in by_name.items():
        if (first := first_with.setdefault(tuple(shown), name)) != name:
            return first, name
    return None


def _refuse_idle_sweep(builder: Builder, cells: list[Cell]) -> None:
    """One variant that uses the setting is enough, since the others are its baselines."""
    data = builder.datasets.format
    for setting in cells[0].swept:
        if all(obstacles_to(setting, cell, data(cell)) for cell in cells):
            reason = obstacles_to(setting, cells[0], data(cells[0]))[0].reason
            raise cells[0].refuse(setting, f"no effect on {cells[0].benchmark}: {reason}.")


def _refuse_in_benchmark(builder: Builder, results: _Results) -> None:
    first = results[0][0]
    key, where = f"studies.{first.study}", f"plan the very same jobs on {first.benchmark}"
    if twins := _twins(results, "variant"):
        raise UserError(
            f"{key}.variants: {twins[0]} and {twins[1]} {where}. "
            "Leave one out, or change a setting that tells them apart."
        )
    # A list of sweeps may pass through the same point, as each passes through the defaults.
    sweeps = defaultdict(list)
    for cell, result in results:
        sweeps[tuple(cell.swept)].append((cell, result))
    for sweep in sweeps.values():
        _refuse_idle_sweep(builder, [cell for cell, _ in sweep])
        if twins := _twins(sweep, "condition"):
            raise UserError(
                f"{key}.sweep: '{twins[0]}' and '{twins[1]}' {where}. "
                "Leave one out, if need be by writing a list of sweeps."
            )


def refuse_repeats(builder: Builder) -> None:
    results = [
        (cell, (builder.metrics(cell).folder, headline_score(cell)))
        for cell in builder.cells
        if not builder.datasets.waits_for(cell)
    ]
    for study, members in groupby(results, lambda result: result[0].study):
        of_study = list(members)
        if twins := _twins(of_study, "benchmark"):
            raise UserError(
                f"studies.{study}.benchmarks: {twins[0]} and {twins[1]} plan the very same jobs. "
                "Leave one out, or change a setting that tells them apart."
            )
        for _, of_benchmark in groupby(of_study, lambda result: result[0].benchmark):
            _refuse_in_benchmark(builder, list(of_benchmark))
