"""All that the report needs to know of the config, and where each cell's results lie."""

from dataclasses import replace

from osrflow import files
from osrflow.files import Settings
from osrflow.plan.builder import Builder, trained_runs
from osrflow.plan.datasets import Datasets
from osrflow.plan.evaluations import headline_score
from osrflow.plan.job import Job
from osrflow.plan.studies import Cell


def plan_report(builder: Builder) -> tuple[Settings, dict[str, Job]]:
    """Return the report's settings, and the jobs that it reads by folder."""
    config, datasets = builder.config, builder.datasets
    inputs: dict[str, Job] = {}
    cells, entries, illustrated = builder.cells, [], set()
    for cell in cells:
        waits_for = datasets.waits_for(cell)
        if config["only_finished"] and not waits_for:
            waits_for = _unfinished(builder, cell)
        entry = _describe_cell(cell) | {"waits_for": waits_for}
        if not entry["waits_for"]:
            metrics = builder.metrics(cell)
            jobs = {"metrics": metrics} | metrics.inputs | trained_runs(metrics.inputs["features"])
            first_paper = (cell.study, cell.settings["task"]) == ("regularizers", "classes")
            if first_paper and cell.benchmark not in illustrated:
                illustrated.add(cell.benchmark)
                jobs["illustrations"] = builder.illustrations(cell)
            entry["folders"] = {role: job.folder for role, job in jobs.items()}
            inputs |= {job.folder: job for job in jobs.values()}
        entries.append(entry)
    settings = {
        "name": config["name"],
        "scale": config["scale"],
        "cells": entries,
        "earlier_code": sorted(builder.kept & inputs.keys()),
        "studies": {name: config["studies"][name].get("title", name) for name in config["run"]},
        "variants": {cell.variant: config["variants"][cell.variant]["title"] for cell in cells},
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


def _unfinished(builder: Builder, cell: Cell) -> str | None:
    """Why a cell has no result yet. A cross-validation has none until all its folds have."""
    folds = [None] if cell.fold is None else range(cell.settings["folds"])
    for fold in folds:
        for run in trained_runs(builder.outputs(replace(cell, fold=fold))).values():
            folder = builder.storage["results"] / run.folder
            if (folder / files.FAILURE).exists():
                return (folder / files.FAILURE).read_text().removesuffix(".")
            if not (folder / files.MODEL).exists():
                return "some runs have not finished"
    return None


def _describe_cell(cell: Cell) -> Settings:
    fields = ("study", "benchmark", "variant", "condition", "swept", "seed", "fold", "settings")
    return {name: getattr(cell, name) for name in fields} | {"score": headline_score(cell)}


def _describe_benchmark(config: Settings, name: str) -> Settings:
    benchmark = config["benchmarks"][name]
    return {"title": benchmark["title"], "published": benchmark.get("published")}


def _describe_dataset(datasets: Datasets, name: str) -> Settings:
    job = datasets.prepared.get(name)
    sha256 = job.settings.get("sha256") if job else None
    pinned = datasets.entries[name].get("sha256")
    return {
        "title": datasets.title(name),
        "read": job is not None,
        "sha256": sha256,
        "pinned": pinned,
    }
