"""Takes turns between the contenders, so that a machine's changing load falls on all alike."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count, islice
from pathlib import Path

import torch
from torch import Tensor

from osrflow import __version__
from osrflow.benchmark.baseline import Baseline, loader
from osrflow.benchmark.workloads import Workload
from osrflow.files import Settings
from osrflow.plan.sizes import network
from osrflow.training.acceleration import accelerate
from osrflow.training.hardware import Hardware
from osrflow.training.loop import take_step
from osrflow.training.method import Method
from osrflow.training.noise import method_on_noise, noise

Steps = Iterator[Tensor]

_BATCHES_OF_IMAGES = 100
_PREFETCHED_A_WORKER = 2


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Bench:
    hardware: Hardware
    seconds: float
    repeats: int
    compiling: str
    graphs: bool

    @property
    def _on_gpu(self) -> bool:
        return self.hardware.device.type == "cuda"

    def _rate(self, steps: Steps, warm_up: int = 0) -> float:
        """Steps a second, until the device has finished them."""
        for result in islice(steps, warm_up):
            result.cpu()
        started = time.perf_counter()
        for taken, result in enumerate(steps, 1):
            if time.perf_counter() - started >= self.seconds:
                result.cpu()
                return taken / (time.perf_counter() - started)
        raise AssertionError("the steps have no end")

    def matrix_rate(self) -> float:
        """Operations a second, in the precision that osrflow trains in."""
        size = 8192 if self._on_gpu else 2048
        matrix = torch.randn(size, size, device=self.hardware.device).to(self.hardware.precision)
        products = ((matrix @ matrix)[0, 0] for _ in count())
        return 2 * size**3 * statistics.median(self._rate(products, 1) for _ in range(self.repeats))

    def _product(self, method: Method, total: int) -> Steps:
        batches = (batch for epoch in count() for batch in method.batches(epoch))
        method.network.train()
        return (take_step(method, batch, step % total, total) for step, batch in enumerate(batches))

    def _baseline(
        self, work: Workload, method: Method, precision: torch.dtype | None
    ) -> Callable[[int], Steps]:
        pixels = noise(work.side, 4 * work.batch)
        baseline = Baseline(work, method.run.inputs, self.hardware.device, precision)

        def steps(workers: int) -> Steps:
            for batch in loader(
                pixels, len(method.run.inputs.classes), work.batch, workers, self._on_gpu
            ):
                # PyTorch's default, which osrflow turns off.
                with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=True):
                    loss = baseline.step(*batch)
                yield loss

        return steps

    def _drain(self, workers: int) -> int:
        """Batches that were made during another's turn must not count. A CPU step outlasts them."""
        return _PREFETCHED_A_WORKER * workers + 2 if self._on_gpu else 0

    def measure(self, work: Workload) -> Settings:
        images = min(_BATCHES_OF_IMAGES * work.batch, 10**8 // work.side**2)
        method = method_on_noise(work.settings, work.side, images, self.hardware)
        fast_paths = accelerate(method, self.compiling, self.graphs, work.steps)
        product, started = self._product(method, work.steps), time.perf_counter()
        for loss in islice(product, 5 if self._on_gpu else 2):
            loss.cpu()
        start_seconds = time.perf_counter() - started
        plain, tuned = (self._baseline(work, method, p) for p in (None, self.hardware.precision))
        choices = sorted({0, cores() // 4, cores() // 2, cores()})
        workers = max(choices, key=lambda n: self._rate(plain(n), self._drain(n) or 1))
        turns = {"baseline": plain(workers), "tuned_baseline": tuned(workers), "osrflow": product}
        for steps in turns.values():
            next(steps).cpu()
        rates: dict[str, list[float]] = {name: [] for name in turns}
        for _ in range(self.repeats):
            for name, steps in turns.items():
                rates[name].append(work.batch * self._rate(steps, self._drain(workers)))

        def ratios(name: str) -> list[float]:
            return [
                ours / theirs for ours, theirs in zip(rates["osrflow"], rates[name], strict=True)
            ]

        return {
            "images_per_second": {name: statistics.median(found) for name, found in rates.items()},
            "speedup": statistics.median(ratios("baseline")),
            "speedup_range": [min(ratios("baseline")), max(ratios("baseline"))],
            "speedup_over_tuned": statistics.median(ratios("tuned_baseline")),
            "operations_per_image": 3 * network(work.settings, work.side).operations,
            "baseline_workers": workers,
            "fast_paths": fast_paths,
            "start_seconds": start_seconds,
        }

    def machine(self) -> Settings:
        info = Path("/proc/cpuinfo")
        lines = info.read_text().splitlines() if info.exists() else []
        names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
        return {
            "hardware": {
                "device": self.hardware.describe(),
                "cpu": next(names, platform.processor()),
                "cores": cores(),
            },
            "versions": {"osrflow": __version__, "python": platform.python_version()}
            | {name: version(name) for name in ("torch", "torchvision")},
        }
