"""The factor on the learning rate at each step."""

import math

from osrflow.files import Settings


def rate_factor(schedule: Settings, step: int, total: int) -> float:
    if step < (rising := round(schedule.get("warm_up", 0) * total)):
        return (step + 1) / rising * rate_factor(schedule, rising, total)
    if schedule["name"] == "cosine":
        return (1 + math.cos(math.pi * step / total)) / 2
    drops = sum(step >= round(share * total) for share in schedule.get("milestones", ()))
    return 0.1**drops
