"""Prints a run's progress, a line at a time, since several jobs share one terminal."""

import time
from contextlib import suppress
from datetime import timedelta

_SECONDS_BETWEEN_LINES = 5


class Progress:
    def __init__(self, name: str, epochs: int, earlier_seconds: float) -> None:
        self.name, self.epochs = name, epochs
        self.epoch_started = self.printed = time.monotonic()
        self.started = self.epoch_started - earlier_seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def epoch_done(self, done: int, loss: float, images: int) -> None:
        now = time.monotonic()
        rate, self.epoch_started = images / (now - self.epoch_started), now
        if done in (1, self.epochs) or now - self.printed >= _SECONDS_BETWEEN_LINES:
            left = timedelta(seconds=round(self.seconds / done * (self.epochs - done)))
            # The signal that ends a job also ends its log, and a checkpoint is still to be taken.
            with suppress(BrokenPipeError):
                print(
                    f"{self.name}: epoch {done}/{self.epochs}, loss {loss:.4f}, "
                    f"{rate:,.0f} images/s, {left} left",
                    flush=True,
                )
            self.printed = now
