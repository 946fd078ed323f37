"""Time a few training steps of each kind of run, on random images."""

import statistics
import time
from collections.abc import Callable

import torch

from osrflow import files
from osrflow.plan.code import digest
from osrflow.plan.overview import announcement
from osrflow.stages.entry import Stage, run_stage
from osrflow.training.acceleration import STEPS_BEFORE_CAPTURE, accelerate
from osrflow.training.hardware import claim_hardware
from osrflow.training.method import Method
from osrflow.training.noise import method_on_noise

_SECONDS, _FEWEST_STEPS, _WARM_UP_STEPS = 0.4, 2, 1


def _seconds(work: Callable[[], torch.Tensor]) -> float:
    times: list[float] = []
    while len(timed := times[_WARM_UP_STEPS:]) < _FEWEST_STEPS or sum(timed) < _SECONDS:
        started = time.perf_counter()
        work().cpu()
        times.append(time.perf_counter() - started)
    return statistics.median(timed)


def _time(method: Method, graphs: bool) -> tuple[float, float]:
    """The seconds of a training step, and of an image in evaluation."""
    (batch,), images = method.batches(0), next(method.run.train.unaugmented())
    method.network.train()
    if accelerate(method, "false", graphs, steps=0):
        for _ in range(STEPS_BEFORE_CAPTURE):
            method.step(batch)
    step = _seconds(lambda: method.step(batch))
    method.network.eval()
    with torch.no_grad():
        return step, _seconds(lambda: method.network(images)) / len(images)


def main(stage: Stage) -> None:
    timed: dict[str, tuple[float, float]] = {}
    measured: files.Settings = {"step_seconds": {}, "image_seconds": {}}
    with claim_hardware(stage.device, stage.precision, stage.threads) as hardware:
        for key, work in stage.settings["workloads"].items():
            batch, side = work["batches"][hardware.device.type], work["side"]
            settings = work["settings"] | {"batch_size": batch}
            if (same := digest([settings, side])) not in timed:
                method = method_on_noise(settings, side, batch, hardware)
                timed[same] = _time(method, stage.cuda_graphs)
            measured["step_seconds"][key] = timed[same][0] * work["batches"]["cuda"] / batch
            measured["image_seconds"][key] = timed[same][1]
        measured["hardware"] = hardware.describe()
    if "estimate" in stage.hints:
        print(announcement(stage.hints["estimate"], measured))
    files.write_json(stage.folder / files.MEASURED, measured)


if __name__ == "__main__":
    run_stage(main)
