"""All that the report needs to know of the config, and where each cell's results lie."""

from dataclasses import replace

from osrflow.files import Settings
from osrflow.plan.builder import Builder, trained_runs
from osrflow.plan.catalogue import FORMATS
from osrflow.plan.datasets import Datasets, pinned_sha256
from osrflow.plan.delivery import final_delivery
from osrflow.plan.evaluations import headline_score
from osrflow.plan.gaps import Gaps
from osrflow.plan.job import Job
from osrflow.plan.studies import Cell


def plan_report(builder: Builder, gaps: Gaps | None = None) -> tuple[Settings, dict[str, Job]]:
    """Return the report's settings, and the jobs that it reads by folder."""
    config, datasets = builder.config, builder.datasets
    inputs: dict[str, Job] = {}

    def can_be_had(job: Job) -> bool:
        return not (gaps and gaps.leaves_out(job))

    cells, entries, illustrated = builder.cells, [], set()
    for cell in cells:
        waits_for = datasets.waits_for(cell) or (gaps and _gap(builder, cell, gaps))
        entry: Settings = _describe_cell(cell) | {"waits_for": waits_for}
        if not entry["waits_for"]:
            jobs = _jobs_of(builder, cell)
            first_paper = (cell.study, cell.settings["task"]) == ("regularizers", "classes")
            lacks_pictures = first_paper and cell.benchmark not in illustrated
            if lacks_pictures and can_be_had(builder.illustrations(cell)):
                illustrated.add(cell.benchmark)
                jobs["illustrations"] = builder.illustrations(cell)
            entry["folders"] = {role: job.folder for role, job in jobs.items()}
            inputs |= {job.folder: job for job in jobs.values()}
        entries.append(entry)
    shown = [cell for cell, entry in zip(cells, entries, strict=True) if not entry["waits_for"]]
    left_out = [cell for cell, entry in zip(cells, entries, strict=True) if entry["waits_for"]]
    fooled = {name: job for name, job in _fooled(builder, shown).items() if can_be_had(job)}
    inputs |= {job.folder: job for job in fooled.values()}
    delivery = final_delivery(builder, left_out)
    if delivery and not can_be_had(delivery):
        delivery = None
    if delivery:
        inputs[delivery.folder] = delivery
    settings = {
        "delivery": delivery.folder if delivery else None,
        "baselines": {name: config["studies"][name].get("baseline") for name in config["run"]},
        "shown_once": builder.shown_once,
        "name": config["name"],
        "scale": config["scale"],
        "cells": entries,
        "earlier_code": sorted(builder.kept & inputs.keys()),
        "studies": {name: config["studies"][name].get("title", name) for name in config["run"]},
        "titles": {name: variant["title"] for name, variant in config["variants"].items()},
        "fooled": {benchmark: job.folder for benchmark, job in fooled.items()},
        "delivering_study": next(
            (s for s in config["run"] if config["studies"][s].get("deliver")), None
        ),
        "benchmarks": {
            cell.benchmark: _describe_benchmark(config, cell.benchmark) for cell in cells
        },
        "datasets": {
            name: _describe_dataset(datasets, name)
            for cell in cells
            for name in cell.pick("dataset", "unknown_dataset").values()
            if name
        },
    }
    return settings, inputs


def _fooled(builder: Builder, cells: list[Cell]) -> dict[str, Job]:
    """For each benchmark of fixed classes, the job that finds its best model's worst mistakes."""
    series: dict[str, dict[tuple[str, ...], list[Job]]] = {}
    for cell in cells:
        if cell.settings["task"] == "classes":
            key = cell.study, cell.variant, cell.condition
            series.setdefault(cell.benchmark, {}).setdefault(key, []).append(builder.metrics(cell))
    return {benchmark: builder.fooled(list(found.values())) for benchmark, found in series.items()}


def _jobs_of(builder: Builder, cell: Cell) -> dict[str, Job]:
    """Those whose files the report reads for a cell, by role."""
    metrics = builder.metrics(cell)
    jobs = {"metrics": metrics} | metrics.inputs | trained_runs(metrics.inputs["features"])
    return jobs | {"split": jobs["run"].inputs["split"]}


def _gap(builder: Builder, cell: Cell, gaps: Gaps) -> str | None:
    """Why a cell has no result. A cross-validation has none until all its folds have."""
    folds = [None] if cell.fold is None else range(cell.settings["folds"])
    jobs = (job for fold in folds for job in _jobs_of(builder, replace(cell, fold=fold)).values())
    return next(filter(None, map(gaps.leaves_out, jobs)), None)


def _describe_cell(cell: Cell) -> Settings:
    fields = ("study", "benchmark", "variant", "condition", "swept", "seed", "fold", "settings")
    return {name: getattr(cell, name) for name in fields} | {
        "score": headline_score(cell),
        "plugins": [plugin.name for plugin in cell.switched_on()],
    }


def _describe_benchmark(config: Settings, name: str) -> Settings:
    benchmark = config["benchmarks"][name]
    return {"title": benchmark["title"], "published": benchmark.get("published")}


def _describe_dataset(datasets: Datasets, name: str) -> Settings:
    job = datasets.prepared.get(name)
    sha256 = job.settings.get("sha256") if job else None
    pinned = pinned_sha256(datasets.entries[name])
    return {
        "title": datasets.title(name),
        "format": datasets.entries[name]["format"],
        "resized": job is not None and job.data.side != FORMATS.get(job.data.reader, job.data).side,
        "read": job is not None,
        "sha256": sha256,
        "pinned": pinned,
    }
