"""What the rules ask for, as plain data.

A cluster job reads the Snakefile again, perhaps after an edit. It gets these answers from a file
that the workflow wrote at its start, and plans nothing.
"""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from osrflow import files

_SITE_RESOURCES = ("slurm_partition", "slurm_account", "qos")
_RESOURCES = ("mem_mb", "runtime", "gpu", "gpu_slot", "gpu_model", *_SITE_RESOURCES)
_PATHS = ("results", "cache", "report_folder", "stamp", "measurement")


@dataclass(frozen=True)
class Task:
    inputs: list[str]
    words: list[str]
    device: str | None  # None if the stage uses none
    threads: int
    resources: dict[str, int | str]


class Tasks(ABC):
    """`parent` is the folder above a rule's jobs, and the wildcards give the rest of the key."""

    results: Path
    cache: Path
    report_folder: Path
    stamp: Path
    measurement: Path
    default_resources: Any = ()  # of --default-resources, or a site's profile
    _last: tuple[Any, Any] = None, None

    @abstractmethod
    def task(self, key: str, attempt: int = 1) -> Task: ...

    def _of(self, parent: str, wildcards: Iterable[str], attempt: int = 1) -> Task:
        # Snakemake asks for a job's threads and each resource in a row.
        if (asked := ("/".join([parent, *wildcards]), attempt)) != (last := self._last)[0]:
            self._last = last = asked, self.task(*asked)
        return last[1]

    def inputs(self, parent: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: self._of(parent, wildcards).inputs

    def threads(self, parent: str) -> Callable[[Any], int]:
        return lambda wildcards: self._of(parent, wildcards).threads

    def resources(self, parent: str) -> dict[str, Callable[..., int | str | None]]:
        def request(name: str) -> Callable[..., int | str | None]:
            def value(wildcards: Any, **job: Any) -> int | str | None:
                asked = self._of(parent, wildcards, job["attempt"]).resources.get(name)
                # Snakemake drops the default of any resource that a rule names.
                if asked is None and name in _SITE_RESOURCES and name in self.default_resources:
                    return self.default_resources[name].evaluate(wildcards, **job).value
                return asked

            return value

        return {name: request(name) for name in _RESOURCES}

    def command(self, parent: str) -> Callable[[Any, int, Any], str]:
        def line(wildcards: Any, threads: int, resources: Any) -> str:
            task = self._of(parent, wildcards)
            words = [*task.words, f"--threads={threads}"]
            if task.device:
                # A job that was given a GPU must not fall back on the CPU.
                insists = task.device == "auto" and resources.get("gpu")
                words.append(f"--device={'cuda' if insists else task.device}")
            return shlex.join(words)

        return line

    def save(self, keys: Iterable[str], path: Path) -> None:
        paths = {name: str(getattr(self, name)) for name in _PATHS}
        files.write_json(path, paths | {"tasks": {key: asdict(self.task(key)) for key in keys}})


class SavedTasks(Tasks):
    def __init__(self, path: Path) -> None:
        self._saved = files.read_json(path)
        for name in _PATHS:
            setattr(self, name, Path(self._saved[name]))

    def task(self, key: str, attempt: int = 1) -> Task:
        return Task(**self._saved["tasks"][key])
