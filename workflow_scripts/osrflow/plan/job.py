"""A job: a folder named by all that decides its content, so that a file that exists is current."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from osrflow import files
from osrflow.parts import module_name
from osrflow.plan.catalogue import Format
from osrflow.plan.code import Code, digest
from osrflow.plan.revisions import Revisions, Versions

# For each stage: the key in `storage` that holds its folders, and its declared output.
_PLACES = {
    "download": ("cache", files.DONE),
    "prepare": ("cache", files.DATASET),
    "split": ("results", files.SPLIT),
    "check": ("results", files.CHECKED),
    "train": ("results", files.DONE),
    "features": ("results", files.FEATURES),
    "frames": ("results", files.FEATURES),
    "episodes": ("results", files.EPISODES),
    "metrics": ("results", files.METRICS),
    "frame_metrics": ("results", files.METRICS),
    "episode_metrics": ("results", files.METRICS),
    "illustrations": ("results", files.ILLUSTRATIONS),
    "fooled": ("results", files.ILLUSTRATIONS),
    "deliver": ("results", files.DECISION),
    "measure": ("cache", files.MEASURED),
    "report": ("results", files.PAGE),
}
_DECIDE_A_RUN = ("prepare", "split", "train")


@dataclass(frozen=True, eq=False)
class Job:
    stage: str
    folder: str
    settings: files.Settings
    inputs: dict[str, "Job"] = field(default_factory=dict)
    settings_digest: str = ""
    code_digest: str = ""
    source: Path | None = None
    after: list["Job"] = field(default_factory=list)  # must finish first, but decide nothing
    form: Format | None = None  # of the data set that it downloads or prepares
    hints: files.Settings = field(default_factory=dict)  # for the job, but deciding nothing
    nested: list["Job"] = field(default_factory=list)  # jobs that it may run itself
    # Of a job that decides a run: what stands for its code and its inputs' in that run's name.
    lasting_digest: str = ""
    versions: Versions = field(default_factory=dict)

    @property
    def root(self) -> str:
        return _PLACES[self.stage][0]

    @property
    def output(self) -> str:
        return _PLACES[self.stage][1]

    @property
    def data(self) -> Format:
        return self.form or self.inputs["dataset"].data

    def lineage(self) -> Iterator["Job"]:
        """This job and all before it, some more than once."""
        yield self
        for earlier in (*self.inputs.values(), *self.after):
            yield from earlier.lineage()

    def wait_for(self, other: "Job") -> None:
        if other not in self.after:
            self.after.append(other)

    def spec(self) -> files.Settings:
        return {
            "format": files.FORMAT_VERSION,
            "stage": self.stage,
            "settings": self.settings,
            "hints": self.hints,
            "versions": self.versions,
            "inputs": {
                name: {"root": job.root, "folder": job.folder, "settings": job.settings}
                for name, job in self.inputs.items()
            },
        }


def settings_digest(settings: files.Settings, of_inputs: dict[str, str]) -> str:
    return digest([settings, of_inputs])


class Jobs(dict[str, Job]):
    """All jobs by folder. Adding one twice gives the same job."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.revisions = Revisions(code)

    def add(
        self,
        stage: str,
        prefix: str,
        settings: files.Settings,
        inputs: dict[str, Job],
        parts: Iterable[tuple[str, str]] = (),
        source: Path | None = None,
        form: Format | None = None,
    ) -> Job:
        modules = [f"osrflow.stages.{stage}", *(module_name(*part) for part in parts)]
        by_settings = settings_digest(
            settings, {name: job.settings_digest for name, job in inputs.items()}
        )
        by_code = digest(
            [self.code.digest_of(modules), {name: job.code_digest for name, job in inputs.items()}]
        )
        lasting, versions = self._lasting(modules, inputs) if stage in _DECIDE_A_RUN else ("", {})
        if stage == "train":  # all else is quickly made again, and so follows its source
            by_code = lasting
        # A folder inside another job's has one digest, which keeps paths short.
        nested = prefix.count("/") > 1
        folder = (
            f"{prefix}-{digest([by_settings, by_code]) if nested else f'{by_settings}-{by_code}'}"
        )
        job = Job(
            stage,
            folder,
            settings,
            inputs,
            by_settings,
            by_code,
            source,
            form=form,
            lasting_digest=lasting,
            versions=versions,
        )
        return self.setdefault(folder, job)

    def _lasting(self, modules: list[str], inputs: dict[str, Job]) -> tuple[str, Versions]:
        own, versions = self.revisions.identify(*modules)
        for job in inputs.values():
            versions = versions | job.versions
        return digest([own, {name: job.lasting_digest for name, job in inputs.items()}]), versions
