"""Counts this machine's GPUs without torch, which the process that runs Snakemake may lack."""

import os
import re
import subprocess
from dataclasses import dataclass, field


@dataclass
class _Card:
    uuid: str
    instances: list[str] = field(default_factory=list)  # the UUIDs of its MIG instances


def _cards(listing: str) -> list[_Card]:
    """From the output of `nvidia-smi -L`."""
    cards = []
    for line in listing.splitlines():
        uuid = line.partition("UUID: ")[2].rstrip(") ")
        if line.startswith("GPU "):
            cards.append(_Card(uuid))
        elif line.lstrip().startswith("MIG "):
            cards[-1].instances.append(uuid)
    return cards


def _named(name: str, cards: list[_Card]) -> _Card | None:
    """By its index, or by the start of its own or an instance's UUID."""
    if index := re.match(r"\d+", name):
        return cards[int(index[0])] if int(index[0]) < len(cards) else None
    matching = [
        card
        for card in cards
        if any(uuid.startswith(name) for uuid in (card.uuid, *card.instances))
    ]
    return matching[0] if name.startswith(("GPU-", "MIG-")) and len(matching) == 1 else None


def count_visible(listing: str, visible: str | None) -> int:
    """As CUDA reads CUDA_VISIBLE_DEVICES: the list ends at the first name that is no device."""
    cards = chosen = _cards(listing)
    if visible is not None:
        chosen = []
        for name in visible.split(","):
            if not (card := _named(name.strip(), cards)):
                break
            if card.instances:
                return 1
            if any(card is earlier for earlier in chosen):
                return 0
            chosen.append(card)
    # A process can count on one MIG instance only, however many there are.
    return 1 if any(card.instances for card in chosen) else len(chosen)


def count_gpus() -> int:
    try:
        done = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60)
    except (FileNotFoundError, subprocess.TimeoutExpired):
        return 0
    return count_visible(done.stdout, os.environ.get("CUDA_VISIBLE_DEVICES"))
