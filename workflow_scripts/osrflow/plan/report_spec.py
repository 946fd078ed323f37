"""All that the report needs to know of the config, and where each cell's results lie."""

from osrflow.files import Settings
from osrflow.plan.builder import Builder
from osrflow.plan.job import Job
from osrflow.plan.recipes import pick
from osrflow.plan.studies import Cell, expand

_ILLUSTRATED_STUDIES = ("regularizers",)


def plan_report(builder: Builder) -> tuple[Settings, dict[str, Job]]:
    """Return the report's settings, and the jobs that it reads by folder."""
    config = builder.config
    inputs: dict[str, Job] = {}
    cells, entries, illustrated = expand(config), [], set()
    for cell in cells:
        entry = _describe_cell(cell) | {"waits_for": builder.waits_for(cell)}
        if not entry["waits_for"]:
            jobs = {"metrics": builder.metrics(cell)}
            if (
                cell.study in _ILLUSTRATED_STUDIES
                and (cell.study, cell.benchmark) not in illustrated
            ):
                illustrated.add((cell.study, cell.benchmark))
                jobs["illustrations"] = builder.illustrations(cell)
            jobs |= jobs["metrics"].inputs
            entry["folders"] = {role: job.folder for role, job in jobs.items()}
            inputs |= {job.folder: job for job in jobs.values()}
        entries.append(entry)
    settings = pick(config, "name", "scale") | {
        "cells": entries,
        "studies": {name: config["studies"][name].get("title", name) for name in config["run"]},
        "variants": {cell.variant: config["variants"][cell.variant]["title"] for cell in cells},
        "benchmarks": {
            cell.benchmark: _describe_benchmark(config, cell.benchmark) for cell in cells
        },
        "datasets": {
            name: _describe_dataset(builder, name)
            for cell in cells
            for name in (cell.settings["dataset"], cell.settings["unknown_dataset"])
            if name
        },
    }
    return settings, inputs


def _describe_cell(cell: Cell) -> Settings:
    return pick(vars(cell), "study", "benchmark", "variant", "swept", "seed", "settings") | {
        "condition": cell.condition
    }


def _describe_benchmark(config: Settings, name: str) -> Settings:
    benchmark = config["benchmarks"][name]
    return {"title": benchmark["title"], "published": benchmark.get("published")}


def _describe_dataset(builder: Builder, name: str) -> Settings:
    entry, job = builder.config["datasets"][name], builder.datasets.get(name)
    sha256 = job.settings.get("sha256") if job else None
    return {
        "title": entry.get("title", name),
        "read": job is not None,
        "sha256": sha256,
        "pinned": sha256 == entry.get("sha256"),
    }
