"""How a job is started on this machine or cluster: its command, device, threads and resources."""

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
_ON_THE_DEVICE = ("train", "features", "episodes", "frames", "deliver", "measure")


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
        gpu, minutes = wants_gpu and self.invocation.on_cluster, self.config["max_runtime"]
        if job.stage in resources.GROUPED:
            minutes = max(1, minutes // self.invocation.group_rounds)
        threads = self.threads(job, gpu)
        wanted = resources.amounts(job, spec.parent, gpu, threads, attempt, minutes)
        if self.invocation.on_cluster:
            wanted |= resources.place(job, self.config["cluster"], gpu)
        elif wants_gpu and self.invocation.local_gpus:
            wanted["gpu_slot"] = 1
            # Only the demo may fall back on the CPU where the driver is too old for torch.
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

    def _words(self, job: Job, spec: Path) -> list[str]:
        # Libraries keep their caches beside ours, since a cluster's home folder may be read-only.
        home = (self.storage["cache"] / "home").absolute()
        words = [
            "env",
            f"PYTHONPATH={self.snapshot / 'workflow_scripts'}",
            f"TRITON_CACHE_DIR={home / 'triton'}",
            f"CUDA_CACHE_PATH={home / 'cuda'}",
            f"TORCHINDUCTOR_CACHE_DIR={home / 'compiled'}",
            "python" if self.invocation.conda else sys.executable,
            *("-P", "-u", "-m", f"osrflow.stages.{job.stage}", str(spec)),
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
            words += ["--cuda-graphs"] * self.config["cuda_graphs"]
        return words
