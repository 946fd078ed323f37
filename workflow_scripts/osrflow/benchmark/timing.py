"""Takes turns between the contenders, so that a machine's changing load falls on all alike."""

import os
import platform
import statistics
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count, product
from pathlib import Path
from typing import Any

import torch

from osrflow import __version__
from osrflow.benchmark.contenders import InProcess, Product, Usual, rate
from osrflow.benchmark.workloads import Workload
from osrflow.files import Settings
from osrflow.plan.sizes import network
from osrflow.training.hardware import Hardware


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

    def matrix_rate(self) -> float:
        """Operations a second, in the precision that osrflow trains in."""
        size = 8192 if self._on_gpu else 2048
        matrix = torch.randn(size, size, device=self.hardware.device).to(self.hardware.precision)
        products = ((matrix @ matrix)[0, 0] for _ in count())
        return (
            2
            * size**3
            * statistics.median(rate(products, self.seconds / 2, 1) for _ in range(self.repeats))
        )

    def measure(self, work: Workload) -> Settings:
        device, threads = self.hardware.device, torch.get_num_threads()
        setups: dict[str, tuple[Any, ...]] = {
            "baseline": (Usual, work, device, threads, None),
            "tuned_baseline": (Usual, work, device, threads, self.hardware.precision),
            "osrflow": (Product, work, self.hardware, threads, self.compiling, self.graphs),
        }
        with ExitStack() as stack:
            turns = {
                name: stack.enter_context(closing(InProcess(*setup)))
                for name, setup in setups.items()
            }

            def rate_with(workers: int) -> float:
                turns["baseline"]("use_workers", workers)
                return turns["baseline"]("rate", self.seconds)

            workers = max(sorted({0, cores() // 4, cores() // 2, cores()}), key=rate_with)
            for name in ("baseline", "tuned_baseline"):
                turns[name]("use_workers", workers)
            rates: dict[str, list[float]] = {name: [] for name in turns}
            for _, name in product(range(self.repeats), turns):
                rates[name].append(work.batch * turns[name]("rate", self.seconds))
            described = turns["osrflow"]("describe")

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
        } | described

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
