"""How a job is started on this machine or cluster: its command, device, threads and resources."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from osrflow.files import Settings
from osrflow.plan import resources
from osrflow.plan.invocation import Invocation
from osrflow.plan.job import Job
from osrflow.plan.tasks import Task

_MOST_AUTOMATIC_THREADS = 8
_CLUSTER_THREADS = {"gpu": 2, "cpu": 4}
_PARTS_OF_A_STEP = ("method", "backbone", "regularizer")
_ON_THE_DEVICE = ("train", "features", "episodes", "frames", "deliver", "measure")


def isolate_pip() -> None:
    """When conda builds the jobs' environment, pip would skip what it finds in ~/.local."""
    os.environ.update(PIP_IGNORE_INSTALLED="1", PIP_USER="0")


@dataclass(frozen=True)
class Launcher:
    config: Settings
    invocation: Invocation
    storage: dict[str, Path]
    snapshot: Path
    runs_to_do: int

    def task(self, job: Job, spec: Path, inputs: list[str], attempt: int) -> Task:
        device = self._device(job)
        wants_gpu = device in ("auto", "cuda")
        gpu = wants_gpu and self.invocation.on_cluster
        threads = self.threads(job, gpu)
        wanted = resources.amounts(
            job, spec.parent, gpu, threads, attempt, self.config["max_runtime"]
        )
        if self.invocation.on_cluster:
            wanted |= resources.place(job, self.config["cluster"], gpu)
        elif wants_gpu and self.invocation.local_gpus:
            wanted["gpu_slot"] = 1
            # Only the demo may fall back on the CPU where torch cannot use the card.
            device = device if self.config["scale"] in ("demo", "test") else "cuda"
        return Task(inputs, self._words(job, spec), device, threads, wanted)

    def _device(self, job: Job) -> str | None:
        if job.stage not in _ON_THE_DEVICE:
            return None
        insists = self.config["scale"] == "paper" and job.stage != "measure"
        return "cuda" if insists and self.config["device"] == "auto" else self.config["device"]

    def threads(self, job: Job, gpu: bool) -> int:
        """One thread a run is the most efficient, so more go only to cores that would be idle."""
        if job.stage == "prepare" and job.data.has_layout:
            return min(_MOST_AUTOMATIC_THREADS, self.invocation.cores)
        if job.stage not in _ON_THE_DEVICE:
            return 1
        if self.config["threads"] != "auto":
            return int(self.config["threads"])
        if self.invocation.on_cluster:
            return _CLUSTER_THREADS["gpu" if gpu else "cpu"]
        at_once = 1 if job.stage == "deliver" else self.runs_to_do
        if self.config["device"] != "cpu":
            at_once = min(at_once, self.invocation.local_gpus or at_once)
        return max(1, min(_MOST_AUTOMATIC_THREADS, self.invocation.cores // max(1, at_once)))

    def stage_command(self, stage: str, python: str) -> list[str]:
        variables = [f"PYTHONPATH={self.snapshot / 'workflow_scripts'}"]
        if self.invocation.conda:
            # Unlike a venv, conda would let a torch in ~/.local replace the pinned one.
            variables.append("PYTHONNOUSERSITE=1")
        return ["env", *variables, python, "-P", "-u", "-m", f"osrflow.stages.{stage}"]

    def _words(self, job: Job, spec: Path) -> list[str]:
        words = [
            *self.stage_command(job.stage, "python" if self.invocation.conda else sys.executable),
            str(spec),
            f"--results={self.storage['results']}",
            f"--cache={self.storage['cache']}",
        ]
        if job.source:
            words.append(f"--source={job.source}")
        if job.stage in _ON_THE_DEVICE:
            words.append(f"--precision={self.config['precision']}")
        if job.stage in ("train", "deliver"):
            words.append(f"--checkpoint-minutes={self.config['checkpoint_minutes']}")
            words.append(f"--compile={str(self.config['compile']).lower()}")
        if job.stage in ("train", "deliver", "measure") and self._uses_cuda_graphs():
            words.append("--cuda-graphs")
        return words

    def _uses_cuda_graphs(self) -> bool:
        """A graph replays kernels and skips Python, on which a plugin's step may depend."""
        if self.config["cuda_graphs"] != "auto":
            return self.config["cuda_graphs"]
        return not any(plugin.kind in _PARTS_OF_A_STEP for plugin in self.config["plugins"])
