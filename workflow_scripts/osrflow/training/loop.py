"""The one training loop. It owns the schedule, checkpoints, the choice of epoch and progress."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from osrflow.errors import Diverged
from osrflow.seeding import derive_seed
from osrflow.training.checkpoints import Checkpoints
from osrflow.training.method import Batch, Method
from osrflow.training.progress import Progress
from osrflow.training.schedule import rate_factor


@dataclass
class History:
    step: int = 0
    step_losses: list[Tensor] = field(default_factory=list)  # of the epoch under way
    losses: list[float] = field(default_factory=list)
    accuracies: list[float] = field(default_factory=list)
    best_state: dict[str, Tensor] | None = None
    seconds: float = 0


def train(method: Method, name: str, checkpoints: Checkpoints | None = None) -> dict[str, Any]:
    """Leave the chosen epoch's weights in `method.network`, and return a record of the run."""
    history, network = History(), method.network
    if checkpoints and (saved := checkpoints.load()):
        history = History(**saved["history"])
        history.step_losses = [loss.to(method.device) for loss in history.step_losses]
        method.restore(saved["method"])
        print(f"{name}: going on from step {history.step}")
    epochs = math.ceil(method.total_steps / method.steps_per_epoch)
    progress = Progress(name, epochs, history.seconds)
    for epoch in range(len(history.losses), epochs):
        images = _train_epoch(method, epoch, history, progress, checkpoints)
        _finish_epoch(method, history, name)
        progress.epoch_done(epoch + 1, history.losses[-1], images)
    if history.best_state is not None:
        network.load_state_dict(history.best_state)
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise Diverged(name, "the weights are not finite after the last step")
    return {
        "losses": history.losses,
        "validation_accuracies": history.accuracies,
        "seconds": progress.seconds,
    }


def take_step(method: Method, batch: Batch, step: int, total: int) -> Tensor:
    for updater in method.updaters:
        updater.scale_rate(rate_factor(method.settings["schedule"], step, total))
    return method.step(batch)


def _train_epoch(
    method: Method,
    epoch: int,
    history: History,
    progress: Progress,
    checkpoints: Checkpoints | None,
) -> int:
    """Returns the number of images trained on."""
    first, images = epoch * method.steps_per_epoch, 0
    if history.step == first:
        torch.manual_seed(derive_seed(method.settings["seed"], "dropout", epoch))
    method.network.train()
    for batch in islice(method.batches(epoch), history.step - first, method.total_steps - first):
        if checkpoints and checkpoints.due():
            history.seconds = progress.seconds
            checkpoints.save(
                {"history": vars(history), "method": method.state()},
                {"step": history.step, "steps": method.total_steps, "seconds": history.seconds},
            )
        history.step_losses.append(take_step(method, batch, history.step, method.total_steps))
        history.step += 1
        images += len(batch["images"])
    return images


def _finish_epoch(method: Method, history: History, name: str) -> None:
    losses = torch.stack(history.step_losses).cpu()  # the epoch's only wait for the device
    if not losses.isfinite().all():
        step = history.step - len(losses) + 1 + int(losses.isfinite().logical_not().nonzero()[0])
        raise Diverged(name, f"the loss is not finite at step {step}")
    history.losses.append(float(losses.mean()))
    history.step_losses = []
    if method.settings["keep_epoch"] == "best":
        method.network.eval()
        with torch.no_grad():
            history.accuracies.append(method.validation_accuracy())
        if history.accuracies[-1] == max(history.accuracies):
            history.best_state = deepcopy(method.network.state_dict())
