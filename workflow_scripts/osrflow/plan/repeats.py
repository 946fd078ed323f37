"""Keeps a study from showing the same results under two names."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, groupby, permutations

from osrflow.errors import UserError
from osrflow.plan.builder import Builder
from osrflow.plan.evaluations import headline_score
from osrflow.plan.given import Given, Place, latest_source
from osrflow.plan.obstacles import obstacles_to
from osrflow.plan.studies import Cell

# What a cell shows: its metrics' folder, and the score that stands for it.
_Results = list[tuple[Cell, tuple[str, str]]]


def _results(builder: Builder) -> _Results:
    return [
        (cell, (builder.metrics(cell).folder, headline_score(cell)))
        for cell in builder.cells
        if not builder.datasets.waits_for(cell)
    ]


def _twins(results: _Results, axis: str) -> Iterator[tuple[str, str]]:
    """Each two benchmarks, variants or conditions that have all their results in common."""
    by_name = defaultdict(list)
    for cell, result in results:
        by_name[getattr(cell, axis)].append(result)
    by_results = defaultdict(list)
    for name, shown in by_name.items():
        by_results[tuple(shown)].append(name)
    for names in by_results.values():
        yield from combinations(names, 2)


def _shared_causes(builder: Builder, twins: list[Cell]) -> Iterator[tuple[str, str]]:
    """For each setting that should tell two variants apart: its key, and the key that undoes that
    for all variants, by giving the same value or by leaving the setting without effect."""
    layers = [builder.config["variants"][cell.variant]["layer"] for cell in twins]
    for layer, other in permutations(layers):
        for setting, value in layer.settings.items():
            if setting in other.settings and other.settings[setting] == value:
                continue
            for cell in twins:
                obstacles = obstacles_to(setting, cell, builder.datasets.format(cell))
                for cause in (setting, *(obstacle.cause for obstacle in obstacles)):
                    if cause != "path" and not cell.origins[cause].startswith("variants."):
                        yield layer.origins[setting], cell.origins[cause]


def _were_made_equal(builder: Builder, twins: list[Cell], given: Given) -> bool:
    """By a setting for all variants, as opposed to having been written or listed that way."""
    listed = latest_source(given, f"studies.{twins[0].study}.variants")
    for key, cause in _shared_causes(builder, twins):
        source = latest_source(given, cause)
        listed_later = source.place is Place.WORKFLOW and listed > source
        if source >= latest_source(given, key) and not listed_later:
            return True
    return False


def _refuse_idle_sweep(builder: Builder, cells: list[Cell]) -> None:
    """One variant that uses the setting is enough, since the others are its baselines."""
    data = builder.datasets.format
    for setting in cells[0].swept:
        if all(obstacles_to(setting, cell, data(cell)) for cell in cells):
            reason = obstacles_to(setting, cells[0], data(cells[0]))[0].reason
            raise cells[0].refuse(setting, f"no effect on {cells[0].benchmark}: {reason}.")


def _refuse_in_benchmark(builder: Builder, results: _Results, given: Given) -> None:
    first = results[0][0]
    key, where = f"studies.{first.study}", f"plan the very same jobs on {first.benchmark}"
    cells = {cell.variant: cell for cell, _ in reversed(results)}
    for twins in _twins(results, "variant"):
        if not _were_made_equal(builder, [cells[variant] for variant in twins], given):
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
        for twins in _twins(sweep, "condition"):
            raise UserError(
                f"{key}.sweep: '{twins[0]}' and '{twins[1]}' {where}. "
                "Leave one out, if need be by writing a list of sweeps."
            )


def refuse_repeats(builder: Builder, given: Given) -> None:
    for study, members in groupby(_results(builder), lambda result: result[0].study):
        of_study = list(members)
        for twins in _twins(of_study, "benchmark"):
            raise UserError(
                f"studies.{study}.benchmarks: {twins[0]} and {twins[1]} plan the very same jobs. "
                "Leave one out, or change a setting that tells them apart."
            )
        for _, of_benchmark in groupby(of_study, lambda result: result[0].benchmark):
            _refuse_in_benchmark(builder, list(of_benchmark), given)


def show_each_run_once(builder: Builder) -> None:
    """Of the variants that come to one run, keep the study's baseline, or else the first."""
    config, alike = builder.config, defaultdict(list)
    for cell, result in _results(builder):
        alike[cell.study, cell.benchmark, cell.condition, result].append(cell)
    left_out = set()
    conditions: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for (study, benchmark, condition, _), cells in alike.items():
        baseline = config["studies"][study].get("baseline")
        kept = next((cell for cell in cells if cell.variant == baseline), cells[0])
        for cell in cells:
            if cell.variant != kept.variant:
                left_out.add(id(cell))
                conditions[study, benchmark, cell.variant, kept.variant].append(condition)
    builder.cells = [cell for cell in builder.cells if id(cell) not in left_out]
    for (study, benchmark, *variants), swept in conditions.items():
        repeat, shown = (config["variants"][variant]["title"] for variant in variants)
        where = config["benchmarks"][benchmark]["title"]
        if any(swept):
            where += f" at {'; '.join(dict.fromkeys(swept))}"
        builder.shown_once.setdefault(study, []).append(
            f"With the settings that all recipes share, {repeat} is the same run as {shown} "
            f"on {where}. It is shown and judged once, as {shown}."
        )
