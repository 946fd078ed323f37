"""The jobs that end a study with a model to use.

The winner is not known at planning. So each candidate's run on all classes is planned and named,
and one job chooses among them and trains that one.
"""

from collections import defaultdict
from collections.abc import Collection

from osrflow.errors import UserError
from osrflow.plan.builder import Builder
from osrflow.plan.evaluations import metric_settings
from osrflow.plan.job import Job
from osrflow.plan.studies import Cell

_FIRST_SCORE = "cosine"  # it needs no well-trained head


def delivering_cells(builder: Builder) -> list[Cell]:
    studies = builder.config["studies"]
    cells = [cell for cell in builder.cells if studies[cell.study].get("deliver")]
    if len({(cell.study, cell.benchmark) for cell in cells}) > 1:
        raise UserError(
            f"studies.{cells[-1].study}.deliver: a report delivers one model, "
            "from one study with one benchmark."
        )
    if cells and (
        builder.datasets.format(cells[0]).reader != "images"
        or cells[0].settings["task"] != "classes"
    ):
        raise UserError(
            f"studies.{cells[0].study}.deliver: it needs the task classes, "
            "on data of the format images."
        )
    return cells


def _deliver(builder: Builder, series: list[list[Cell]], publish: str | None) -> Job:
    candidates, nested = [], []
    inputs: dict[str, Job] = {}
    for cells in series:
        features = builder.outputs_on_all_classes(cell := cells[0])
        steps = [
            job for job in reversed(list(features.lineage())) if job.stage in ("train", "features")
        ]
        metrics = {} if publish else {job.folder: job for job in map(builder.metrics, cells)}
        inputs |= metrics | {
            job.folder: job for job in features.inputs.values() if job.stage != "train"
        }
        nested += (steps := list(dict.fromkeys(steps)))
        candidates.append(
            {
                "variant": cell.variant,
                "condition": cell.condition,
                "metrics": list(metrics),
                "steps": [job.folder for job in steps],
                "scores": metric_settings(cell)["scores"],
                "keep": cell.settings["keep_known"],
            }
        )
        if cell.settings["score"] != "auto":
            candidates[-1]["given_score"] = cell.settings["score"]
    settings = {"candidates": candidates, "publish": publish, "default_score": _FIRST_SCORE}
    scores = [("score", name) for candidate in candidates for name in candidate["scores"]]
    job = builder.jobs.add(
        "deliver",
        f"choices/{'first' if publish else 'choice'}",
        settings,
        inputs,
        scores,
        form=features.data,
    )
    job.nested[:] = nested
    job.hints["specs"] = {
        step.folder: step.spec() | {"code": builder.jobs.code.version} for step in nested
    }
    job.hints["sources"] = {step.folder: str(step.source) for step in nested if step.source}
    for step in nested:
        for download in step.after:
            job.wait_for(download)
    return job


def _by_series(cells: list[Cell]) -> list[list[Cell]]:
    series = defaultdict(list)
    for cell in cells:
        series[cell.variant, cell.condition].append(cell)
    return list(series.values())


def final_delivery(builder: Builder, left_out: Collection[Cell] = ()) -> Job | None:
    cells = [cell for cell in delivering_cells(builder) if cell not in left_out]
    return _deliver(builder, _by_series(cells), None) if cells else None


def first_delivery(builder: Builder) -> Job:
    """The first recipe on all classes, to have a model while the comparison runs."""
    return _deliver(builder, _by_series(delivering_cells(builder))[:1], builder.config["name"])
