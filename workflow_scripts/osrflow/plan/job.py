"""A job: a folder named by all that decides its content, so that a file that exists is current."""

from dataclasses import dataclass, field
from pathlib import Path

from osrflow import files


@dataclass(frozen=True, eq=False)
class Job:
    stage: str
    root: str  # the key in `storage` that holds its folder
    folder: str
    output: str  # the file that Snakemake is told of
    settings: files.Settings
    settings_digest: str = ""
    code_digest: str = ""
    inputs: dict[str, "Job"] = field(default_factory=dict)
    source: Path | None = None
    download: "Job | None" = None

    def spec(self) -> files.Settings:
        return {
            "format": files.FORMAT_VERSION,
            "stage": self.stage,
            "settings": self.settings,
            "inputs": {
                name: {"root": job.root, "folder": job.folder, "settings": job.settings}
                for name, job in self.inputs.items()
            },
        }
