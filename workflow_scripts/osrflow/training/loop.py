"""The one training loop. It owns the schedule, the choice of epoch and the progress."""

import math
from copy import deepcopy
from itertools import islice
from typing import Any

import torch

from osrflow.errors import UserError
from osrflow.seeding import derive_seed
from osrflow.training.method import Method
from osrflow.training.progress import Progress
from osrflow.training.schedule import rate_factor


def train(method: Method, name: str) -> dict[str, Any]:
    """Leave the chosen epoch's weights in `method.network`, and return a record of the run."""
    settings, network = method.settings, method.network
    total = method.total_steps
    epochs = math.ceil(total / method.steps_per_epoch)
    progress, losses, accuracies, best_state = Progress(name, epochs), [], [], None
    for epoch in range(epochs):
        loss, images = _train_epoch(method, epoch, total, name)
        losses.append(loss)
        if settings["keep_epoch"] == "best":
            network.eval()
            with torch.no_grad():
                accuracies.append(method.validation_accuracy())
            if accuracies[-1] == max(accuracies):
                best_state = deepcopy(network.state_dict())
        progress.epoch_done(epoch + 1, loss, images)
    if best_state is not None:
        network.load_state_dict(best_state)
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise _diverged(name, "the weights are not finite after the last step")
    return {"losses": losses, "validation_accuracies": accuracies, "seconds": progress.seconds}


def _train_epoch(method: Method, epoch: int, total: int, name: str) -> tuple[float, int]:
    first = epoch * method.steps_per_epoch
    torch.manual_seed(derive_seed(method.settings["seed"], "dropout", epoch))
    method.network.train()
    step_losses, images = [], 0
    for step, batch in enumerate(islice(method.batches(epoch), total - first), first):
        for updater in method.updaters:
            updater.scale_rate(rate_factor(method.settings["schedule"], step, total))
        step_losses.append(method.step(batch))
        images += len(batch["images"])
    losses = torch.stack(step_losses).cpu()  # the epoch's only wait for the device
    if not losses.isfinite().all():
        step = first + 1 + int(losses.isfinite().logical_not().nonzero()[0])
        raise _diverged(name, f"the loss is not finite at step {step}")
    return float(losses.mean()), images


def _diverged(name: str, symptom: str) -> UserError:
    return UserError(f"{name} diverged: {symptom}. Try a lower learning_rate.")
