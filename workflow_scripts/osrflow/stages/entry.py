"""The command line that all stages share: a job's folder, and where its inputs lie."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from osrflow import files, run_folder
from osrflow.errors import Diverged, UserError, disk_errors_explained
from osrflow.integrity import is_whole, matches_its_checksums


@dataclass(frozen=True)
class Stage:
    spec_path: Path
    results: Path
    cache: Path
    source: Path | None = None
    device: str = "auto"
    precision: str = "auto"
    compile: str = "auto"
    cuda_graphs: bool = False
    threads: int = 1
    checkpoint_minutes: float = 5

    @property
    def folder(self) -> Path:
        return self.spec_path.parent

    @cached_property
    def spec(self) -> files.Settings:
        spec = files.read_json(self.spec_path)
        files.check_format(spec["format"], self.spec_path)
        return spec

    @property
    def settings(self) -> files.Settings:
        return self.spec["settings"]

    @property
    def hints(self) -> files.Settings:
        """What the job needs to know, but does not decide its result."""
        return self.spec.get("hints", {})

    @cached_property
    def inputs(self) -> dict[str, Path]:
        roots = {"results": self.results, "cache": self.cache}
        return {
            name: roots[job["root"]] / job["folder"] for name, job in self.spec["inputs"].items()
        }


def note_origins(stage: Stage) -> None:
    """So that planning can tell a result of a model that has since been replaced, and notes
    that quote the names of files which have since been renamed."""
    if names := stage.hints.get("names"):
        files.write_json(stage.folder / files.NAMES_BEHIND, names)
    folders = list(stage.inputs.values())
    if evaluation := files.read_json_or(stage.folder / files.DECISION, {}).get("evaluation"):
        folders.append((stage.results / evaluation).parent)
    if models := run_folder.models_behind(folders):
        files.write_json(stage.folder / files.MODELS_BEHIND, models)


def _blame_a_damaged_input(stage: Stage) -> None:
    """Planning checks that files are whole, but not each byte, and a stage may run without it."""
    for folder in stage.inputs.values():
        if damage := run_folder.damage(folder):
            raise UserError(damage)
        for path in files.results_in(folder):
            is_sound = matches_its_checksums if path.suffix == ".npz" else is_whole
            if path.exists() and not is_sound(path):
                path.unlink()
                raise UserError(f"{path} was damaged. Run the workflow again, which rebuilds it.")


def _run(work: Callable[[Stage], None], stage: Stage) -> None:
    try:
        with disk_errors_explained():
            work(stage)
    except UserError:
        raise
    except Exception as error:
        _blame_a_damaged_input(stage)
        if isinstance(error, FileNotFoundError) and any(
            Path(error.filename or "").parent == folder for folder in stage.inputs.values()
        ):
            raise UserError(f"{error.filename} is missing. Run the workflow again.") from None
        raise
    if stage.spec["stage"] not in ("train", "report"):  # these keep records of their own
        note_origins(stage)


def run_stage(work: Callable[[Stage], None]) -> None:
    parser = argparse.ArgumentParser(description=sys.modules[work.__module__].__doc__)
    parser.add_argument("spec_path", type=Path, help="the job's frozen settings")
    parser.add_argument("--results", type=Path, default="results", help="storage.results")
    parser.add_argument("--cache", type=Path, default=".cache", help="storage.cache")
    parser.add_argument("--source", type=Path, help="the archive or folder of a data set")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--precision", choices=["auto", "float32"], default="auto")
    parser.add_argument("--compile", choices=["auto", "true", "false"], default="auto")
    parser.add_argument("--cuda-graphs", action="store_true")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--checkpoint-minutes", type=float, default=Stage.checkpoint_minutes)
    stage = Stage(**vars(parser.parse_args()))
    try:
        _run(work, stage)
    except UserError as error:
        if isinstance(error, Diverged) and "run" in stage.inputs:  # it shows only in its outputs
            run_folder.note_divergence(stage.inputs["run"], str(error))
        sys.exit(f"osrflow: {error}")
