"""What the target `plan` measures and prints."""

from collections.abc import Iterable, Mapping

from osrflow import files
from osrflow.files import Settings
from osrflow.plan import sizes
from osrflow.plan.code import digest
from osrflow.plan.job import Job
from osrflow.plan.stored import Stored

_CPU_STEP_OPERATIONS = 3e10  # a larger batch is timed in part, to keep the measurement short
_START_SECONDS = 15
_TIMED_AS_THEY_ARE = ("autoencoder", "confidence")
_ROLES = (
    "backbone",
    "generator_width",
    "confidence_beta",
    "confidence_rate",
    "augmentation",
    "backbone_rate",
)


def workload(run: Job) -> Settings:
    """A run without what leaves its speed alone. Episodes are timed as batches of their size."""
    size, method = sizes.training(run), run.settings["method"]
    settings: Settings = {key: run.settings[key] for key in _ROLES if key in run.settings} | {
        "method": method if method in _TIMED_AS_THEY_ARE else "softmax",
        "optimizer": run.settings["optimizer"] | {"learning_rate": 1e-4},
        "regularizers": {},
        "seed": 0,
    }
    share = min(1, _CPU_STEP_OPERATIONS / size.step_operations)
    batches = {"cuda": size.batch, "cpu": min(size.batch, max(4, round(size.batch * share)))}
    return {"settings": settings, "side": run.data.side, "batches": batches}


def workloads(runs: Iterable[Job]) -> Settings:
    return {digest(work): work for work in map(workload, runs)}


def _work(run: Job) -> Settings:
    return {
        "workload": digest(workload(run)),
        "steps": sizes.training(run).steps,
        "images": run.data.images,
    }


def to_announce(
    first: list[Job], runs: list[Job], candidates: list[Job], at_once: int | None
) -> Settings:
    return {
        "first": [_work(job) for job in first if job.stage == "train"],
        "runs": list(map(_work, runs)),
        "candidates": list(map(_work, candidates)),
        "at_once": at_once,
    }


def announcement(work: Settings, measured: Settings) -> str:
    def seconds(run: Settings) -> float:
        step, image = (
            measured[kind][run["workload"]] for kind in ("step_seconds", "image_seconds")
        )
        return _START_SECONDS + run["steps"] * step + run["images"] * image

    first, last = sum(map(seconds, work["first"])), max(map(seconds, work["candidates"]))
    at_once = max(1, min(work["at_once"] or 1, len(work["runs"])))
    total = first + sum(map(seconds, work["runs"])) / at_once + last
    early = f" A first model comes within {duration(first)}." if first else ""
    return (
        f"Estimated time: {duration(total)} for {len(work['runs'])} runs, {at_once} at a time, and "
        f"the final model ({measured['hardware']}).{early}"
    )


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.0f} seconds"


def size_in_words(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def overview(
    studies: Mapping[str, list[Job]],
    waiting: Mapping[str, int],
    stored: Stored,
    measured: Settings,
) -> str:
    def seconds(run: Job) -> float:
        done = files.read_progress(stored.folder(run))
        left = 1 - done["step"] / done["steps"] if done else 1
        return left * sizes.training(run).steps * measured["step_seconds"][digest(workload(run))]

    def row(name: str, jobs: list[Job], waits: int) -> list[str]:
        missing = [job for job in jobs if not stored.finished(job)]
        to_do = [job for job in missing if job.stage == "train"]
        done = sum(job.stage == "train" for job in jobs) - len(to_do)
        needed = missing if any(job.root == "results" for job in missing) else []
        disk, time = sum(map(sizes.disk_bytes, needed)), sum(map(seconds, to_do))
        return [name, str(done), str(len(to_do)), str(waits), size_in_words(disk), duration(time)]

    everything = list(dict.fromkeys(job for jobs in studies.values() for job in jobs))
    rows = [
        ["Study", "Runs done", "To do", "Results without data", "Disk needed", "Training time"],
        *(row(study, jobs, waiting[study]) for study, jobs in studies.items()),
        row("In all", everything, sum(waiting.values())),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]
    return "\n".join(
        [
            *lines,
            "",
            "What several studies share counts once in the last row.",
            f"Times are for one run after another on: {measured['hardware']}.",
        ]
    )
