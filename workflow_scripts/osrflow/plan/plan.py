"""What the rules ask for: each job's inputs and command, and the report's files."""

import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osrflow import files
from osrflow.plan.builder import Builder
from osrflow.plan.code import Code, digest
from osrflow.plan.config import validate
from osrflow.plan.job import Job
from osrflow.plan.report_spec import plan_report

_MOST_AUTOMATIC_THREADS = 8
_ON_THE_DEVICE = ("train", "features", "episodes", "frames")


@dataclass(frozen=True)
class Invocation:
    """How Snakemake was called. It fills some of this in only after reading the Snakefile."""

    workflow: Any

    @property
    def cores(self) -> int:
        return self.workflow.resource_settings.cores or 1

    @property
    def conda(self) -> bool:
        methods = self.workflow.deployment_settings.deployment_method
        return any(method.name == "CONDA" for method in methods)

    @property
    def forced(self) -> bool:
        dag = self.workflow.dag_settings
        return bool(dag and (dag.forceall or dag.forcerun or dag.forcetargets))


class Plan:
    def __init__(self, raw_config: Mapping[str, Any], root: Path, invocation: Invocation) -> None:
        self.config, self.invocation = validate(raw_config), invocation
        self.storage = {
            key: Path(path).expanduser() for key, path in self.config["storage"].items()
        }
        self.results, self.cache = self.storage["results"], self.storage["cache"]
        self.code = Code(root)
        self.snapshot = self.cache / "code" / self.code.digest_of_files()
        builder = Builder(self.config, self.code, self.storage)
        settings, inputs = plan_report(builder)
        self.jobs = builder.jobs
        self.report = Job("report", self.config["name"], settings, inputs)
        report_code = [
            self.code.digest_of(["osrflow.stages.report"]),
            self.code.digest_of_files("report/"),
        ]
        built = digest([settings, report_code])
        self.report_folder = self.folder(self.report)
        self.report_spec = self.report_folder / f".spec-{built}.json"
        self.stamp = self.report_folder / f".built-{built}"
        self._forget_what_was_deleted()
        self._runs_to_do = sum(
            job.stage == "train" and not self.output(job).exists() for job in self.jobs.values()
        )

    def folder(self, job: Job) -> Path:
        return self.storage[job.root] / job.folder

    def output(self, job: Job) -> Path:
        return self.folder(job) / job.output

    def _forget_what_was_deleted(self) -> None:
        """Markers stand in for models and archives, which Snakemake would delete."""
        for job in self.jobs.values():
            product = job.source or self.folder(job) / files.MODEL
            if job.output == files.DONE and not product.exists():
                self.output(job).unlink(missing_ok=True)

    def notices(self) -> list[str]:
        reasons = dict.fromkeys(cell["waits_for"] for cell in self.report.settings["cells"])
        return [f"Some rows are left out: {reason}." for reason in reasons if reason]

    def closing_line(self) -> str:
        return f"The report is {self.output(self.report)}" if self.stamp.exists() else ""

    def freeze(self) -> None:
        """Write the code and the specs that jobs read, so that later edits cannot reach them."""
        self.code.write_snapshot(self.snapshot)
        for job in self.jobs.values():
            if not (path := self.folder(job) / files.SPEC).exists():
                files.write_json(path, job.spec())
        files.write_json(self.report_spec, self.report.spec() | {"inputs": {}})

    def _job(self, parent: str, wildcards: Iterable[str]) -> Job:
        return self.jobs["/".join([parent, *wildcards])]

    def _finished(self, job: Job) -> bool:
        run = job.inputs.get("run")
        return self.output(job).exists() and (run is None or self._finished(run))

    def inputs(self, parent: str) -> Callable[[Any], list[str]]:
        """An input function for the jobs under the folder `parent`.

        A finished job asks for nothing, so that no newer file or rebuilt cache runs it again.
        With `ancient` in its place, one forced job would make Snakemake skip all work below it.
        """

        def paths(wildcards: Any) -> list[str]:
            job = self._job(parent, wildcards)
            if self._finished(job) and not self.invocation.forced:
                return []
            return [str(self.output(needed)) for needed in (*job.inputs.values(), *job.after)]

        return paths

    def report_inputs(self, wildcards: Any) -> list[str]:
        paths = [self.output(job) for job in self.report.inputs.values()]
        if self.output(self.report).exists() and not self.stamp.exists():
            # A newer input, for when report.html is the target and nothing asks for the stamp.
            files.write_text(outdated := self.cache / "outdated" / self.report.folder, "")
            paths.append(outdated)
        return list(map(str, paths))

    def targets(self) -> list[str]:
        names = (self.report.output, "metrics.csv", "tables", "figures", self.stamp.name)
        own = [self.report_folder / name for name in names]
        return list(map(str, own + [self.output(job) for job in self.report.inputs.values()]))

    def threads(self) -> int:
        """One thread a run is the most efficient, so more go only to cores that would be idle."""
        if self.config["threads"] != "auto":
            return int(self.config["threads"])
        return max(
            1, min(_MOST_AUTOMATIC_THREADS, self.invocation.cores // max(1, self._runs_to_do))
        )

    def command(self, parent: str) -> Callable[[Any], str]:
        def line(wildcards: Any) -> str:
            job = self._job(parent, wildcards)
            return self._command(job, self.folder(job) / files.SPEC)

        return line

    def report_command(self, wildcards: Any) -> str:
        return self._command(self.report, self.report_spec)

    def _command(self, job: Job, spec: Path) -> str:
        python = "python" if self.invocation.conda else sys.executable
        words = [
            "env",
            f"PYTHONPATH={self.snapshot / 'workflow_scripts'}",
            python,
            "-P",
            "-u",
            "-m",
        ]
        words += [
            f"osrflow.stages.{job.stage}",
            str(spec),
            f"--results={self.results}",
            f"--cache={self.cache}",
        ]
        if job.source:
            words.append(f"--source={job.source}")
        if job.stage in _ON_THE_DEVICE:
            device = self.config["device"]
            if device == "auto" and self.config["scale"] == "paper":
                device = "cuda"
            words += [f"--device={device}", f"--precision={self.config['precision']}"]
        if job.stage == "train":
            words.append(f"--checkpoint-minutes={self.config['checkpoint_minutes']}")
        return shlex.join(words)
