"""The loops that are timed. Each has its own process, so that none has another's settings."""

import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from multiprocessing import get_context
from typing import Any

import torch
from torch import Tensor

from osrflow.benchmark.baseline import Baseline, loader
from osrflow.benchmark.workloads import Workload
from osrflow.models.encoder import Inputs
from osrflow.training.acceleration import accelerate
from osrflow.training.hardware import Hardware, tune
from osrflow.training.loop import take_step
from osrflow.training.noise import CLASSES, method_on_noise, noise

_BATCHES_OF_IMAGES = 100
_PREFETCHED_A_WORKER = 2


def rate(steps: Iterator[Tensor], seconds: float, warm_up: int = 0) -> float:
    """Steps a second, until the device has finished them."""
    for result in islice(steps, warm_up):
        result.cpu()
    started = time.perf_counter()
    for taken, result in enumerate(steps, 1):
        if time.perf_counter() - started >= seconds:
            result.cpu()
            return taken / (time.perf_counter() - started)
    raise AssertionError("the steps have no end")


class Product:
    def __init__(
        self, work: Workload, hardware: Hardware, threads: int, compiling: str, graphs: bool
    ) -> None:
        tune(hardware.device, threads)
        images = min(_BATCHES_OF_IMAGES * work.batch, 10**8 // work.side**2)
        method = method_on_noise(work.settings, work.side, images, hardware)
        method.network.train()
        started = time.perf_counter()
        self.fast_paths = accelerate(method, compiling, graphs, work.steps)
        batches = (batch for epoch in count() for batch in method.batches(epoch))
        self._steps = (
            take_step(method, batch, step % work.steps, work.steps)
            for step, batch in enumerate(batches)
        )
        self.rate(0, 4 if hardware.device.type == "cuda" else 1)
        self.start_seconds = time.perf_counter() - started

    def rate(self, seconds: float, warm_up: int = 0) -> float:
        return rate(self._steps, seconds, warm_up)

    def describe(self) -> dict[str, Any]:
        return {"fast_paths": self.fast_paths, "start_seconds": self.start_seconds}


class Usual:
    """With a `precision`, it also has autocast and channels-last."""

    def __init__(
        self, work: Workload, device: torch.device, threads: int, precision: torch.dtype | None
    ) -> None:
        warnings.filterwarnings("ignore", "This DataLoader will create")
        torch.set_num_threads(threads)
        torch.backends.cudnn.benchmark = True
        self._work, self._on_gpu = work, device.type == "cuda"
        if self._on_gpu:
            torch.cuda.set_device(device)
        inputs = Inputs(CLASSES, work.side, [0.5] * 3, [0.3] * 3)
        self._baseline = Baseline(work, inputs, device, precision)

    def use_workers(self, workers: int) -> None:
        pixels = noise(self._work.side, 4 * self._work.batch)
        batches = loader(pixels, len(CLASSES), self._work.batch, workers, self._on_gpu)
        self._steps = (self._baseline.step(*batch) for batch in batches)
        # Batches made during another's turn must not count. On a CPU, each step refills them.
        self._ready = _PREFETCHED_A_WORKER * workers + 2 if self._on_gpu else 0
        next(self._steps).cpu()

    def rate(self, seconds: float) -> float:
        return rate(self._steps, seconds, self._ready)


_here: dict[str, Any] = {}


def _create(kind: type, *arguments: Any) -> None:
    _here["contender"] = kind(*arguments)


def _call(name: str, *arguments: Any) -> Any:
    return getattr(_here["contender"], name)(*arguments)


class InProcess:
    def __init__(self, kind: type, *arguments: Any) -> None:
        self._process = ProcessPoolExecutor(1, get_context("spawn"))
        self._process.submit(_create, kind, *arguments).result()

    def __call__(self, name: str, *arguments: Any) -> Any:
        return self._process.submit(_call, name, *arguments).result()

    def close(self) -> None:
        self._process.submit(_create, dict).result()  # ends its loader's workers
        self._process.shutdown()
