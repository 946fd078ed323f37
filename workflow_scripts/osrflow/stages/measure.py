"""Time a few training steps of each kind of run, on random images."""

import statistics
import time
from itertools import count

import numpy as np

from osrflow import files, parts
from osrflow.data.split import Subset
from osrflow.models.encoder import Inputs
from osrflow.plan.code import digest
from osrflow.stages.entry import Stage, run_stage
from osrflow.training.hardware import Hardware, claim_hardware
from osrflow.training.images import Images
from osrflow.training.method import Method, Run

_SECONDS, _FEWEST_STEPS, _WARM_UP_STEPS = 0.7, 2, 1
_CLASSES = 10


def method_on_noise(settings: files.Settings, side: int, count: int, hardware: Hardware) -> Method:
    pixels = np.random.RandomState(0).randint(256, size=(count, side, side, 3), dtype=np.uint8)
    classes = list(map(str, range(_CLASSES)))
    subset = Subset(np.arange(count), np.arange(count) % _CLASSES, classes)
    images, inputs = (
        Images(pixels, subset, hardware.device),
        Inputs(classes, side, [0.5] * 3, [0.3] * 3),
    )
    run = Run(settings, inputs, images, images, hardware, {})
    return parts.load("method", settings["method"]).Training(run)


def step_seconds(method: Method) -> float:
    times: list[float] = []
    for epoch in count():
        (batch,) = method.batches(epoch)
        started = time.perf_counter()
        method.step(batch).item()
        times.append(time.perf_counter() - started)
        if len(timed := times[_WARM_UP_STEPS:]) >= _FEWEST_STEPS and sum(timed) >= _SECONDS:
            break
    return statistics.median(timed)


def main(stage: Stage) -> None:
    timed: dict[str, float] = {}
    seconds = {}
    with claim_hardware(stage.device, stage.precision, stage.threads) as hardware:
        for key, work in stage.settings["workloads"].items():
            batch, side = work["batches"][hardware.device.type], work["side"]
            settings = work["settings"] | {"batch_size": batch}
            if (same := digest([settings, side])) not in timed:
                timed[same] = step_seconds(method_on_noise(settings, side, batch, hardware))
            seconds[key] = timed[same] * work["batches"]["cuda"] / batch
        measured = {"hardware": hardware.describe(), "step_seconds": seconds}
    files.write_json(stage.folder / files.MEASURED, measured)


if __name__ == "__main__":
    run_stage(main)
