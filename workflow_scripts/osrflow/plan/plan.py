"""The jobs that a config asks for, and all that happens once, when the workflow starts."""

import os
import shutil
import sys
import uuid
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from osrflow import files
from osrflow.errors import UserError
from osrflow.plan import claims, overview, own_images
from osrflow.plan.builder import Builder
from osrflow.plan.code import Code, digest
from osrflow.plan.config import validate
from osrflow.plan.delivery import first_delivery
from osrflow.plan.earlier_code import matches
from osrflow.plan.gpu_check import check_gpu
from osrflow.plan.invocation import Invocation
from osrflow.plan.job import Job
from osrflow.plan.launcher import Launcher
from osrflow.plan.report_spec import plan_report
from osrflow.plan.tasks import Task, Tasks
from osrflow.publishing import usage


class Plan(Tasks):
    def __init__(self, raw_config: Mapping[str, Any], invocation: Invocation) -> None:
        self.config, self.invocation = validate(raw_config), invocation
        self.storage = {
            key: Path(path).expanduser() for key, path in self.config["storage"].items()
        }
        self.results, self.cache = self.storage["results"], self.storage["cache"]
        self.code = Code(self.config["plugins"])
        self.snapshot = self.cache / "code" / self.code.digest_of_files()
        self.builder = Builder(self.config, self.code, self.storage)
        settings, inputs = plan_report(self.builder)
        self.studies = self.builder.jobs_by_study()
        self.jobs = {job.folder: job for jobs in self.studies.values() for job in jobs}
        self.jobs |= {job.folder: job for leaf in inputs.values() for job in leaf.lineage()}
        self.delivery = self.jobs.get(settings["delivery"])
        self.runs = [job for job in self.jobs.values() if job.stage == "train"]
        self._candidates = [
            job for job in (self.delivery.nested if self.delivery else ()) if job.stage == "train"
        ]
        self.report = Job("report", self.config["name"], settings, inputs)
        report_code = [
            self.code.digest_of(["osrflow.stages.report"]),
            self.code.digest_of_files("report/"),
        ]
        built = digest([settings, report_code])
        self.report_folder = self.folder(self.report)
        self._source = self._own_source(named_by_images=raw_config["name"] == "auto")
        self.stamp = self.report_folder / f".built-{built}"
        # Of this call alone: another may run meanwhile, or on other hardware.
        self._scratch = self.cache / "started" / uuid.uuid4().hex
        self.measurement, self.report_spec = (
            self._scratch / files.MEASURED,
            self._scratch / "report.json",
        )
        self._retraining = self.report_folder / ".retraining.json"
        self._forget_what_was_deleted()
        self._retrained = self._runs_to_retrain()
        self._to_do = [run for run in self.runs if not self._finished(run)]
        self._launcher = Launcher(
            self.config, invocation, self.storage, self.snapshot, len(self._to_do)
        )
        self._first: Job | None = None
        if self.delivery and self._to_do:
            self._put_estimate_and_model_first()

    def _own_source(self, named_by_images: bool) -> dict[str, str] | None:
        """Results of other images keep their record until `finish` has replaced them."""
        if not (data := self.config["images"] and self.report.settings["datasets"].get("own")):
            return None
        report = self.report_folder
        source = own_images.describe_source(report, self.config["images"], data["sha256"])
        if named_by_images:
            own_images.refuse_other_source(report, source)
        if self.invocation.executes and (named_by_images or not own_images.has_results(report)):
            own_images.record_source(report, source)
        return source

    def _put_estimate_and_model_first(self) -> None:
        before = [self._measure]
        if not (self.report_folder / files.DELIVERED).exists():
            self._first = first_delivery(self.builder)
            self.output(self._first).unlink(missing_ok=True)
            self._first.wait_for(self._measure)
            self.jobs |= {
                job.folder: job for job in self._first.lineage() if job is not self._measure
            }
            before.append(self._first)
        for run, job in product(self._to_do, before):
            run.wait_for(job)

    def folder(self, job: Job) -> Path:
        return self.storage[job.root] / job.folder

    def output(self, job: Job) -> Path:
        return self.folder(job) / job.output

    def _forget_what_was_deleted(self) -> None:
        """Markers stand in for models and archives, which Snakemake would delete."""
        for job in self.jobs.values():
            if (
                job.stage in ("download", "train", "deliver")
                and self.output(job).exists()
                and not self._product(job).exists()
            ):
                self.output(job).unlink(missing_ok=True)

    def _product(self, job: Job) -> Path:
        if job.stage == "deliver":
            evaluation = self.results / files.read_json(self.output(job))["evaluation"]
            return evaluation.with_name(files.MODEL)
        return (
            job.source if job.stage == "download" and job.source else self.folder(job) / files.MODEL
        )

    def _runs_to_retrain(self) -> set[Job]:
        patterns = self.config["retrain"]
        if patterns and not self.invocation.on_command_line("retrain"):
            raise UserError(
                "retrain: in a file it would train these runs again at every call. "
                "Give it on the command line: --config retrain=RUN."
            )
        for pattern in patterns:
            if not any(
                matches(run, [pattern])
                for run in [*self.runs, *self._candidates, *self.builder.replaced.values()]
            ):
                raise UserError(f"retrain: '{pattern}' is not among the runs of these studies.")
        chosen = {run for run in (*self.runs, *self._candidates) if matches(run, patterns)}
        begun = self._set_aside_before()
        chosen = {run for run in chosen if run.folder not in begun}
        return chosen | {self.delivery} if chosen and self.delivery else chosen

    def _set_aside_before(self) -> list[str]:
        """By a call that was interrupted, which the same command must go on with."""
        return files.read_json(self._retraining) if self._retraining.exists() else []

    def _finished(self, job: Job) -> bool:
        stored = job not in self._retrained and self.output(job).exists()
        followed = () if job.stage == "train" else ("train", "metrics")
        models = (need for need in job.inputs.values() if need.stage in followed)
        return stored and all(map(self._finished, models))

    def _code_warning(self, runs: list[Job]) -> str | None:
        if self.config["on_code_change"] != "ask":
            return None
        replaced = self.builder.replaced
        earlier = [replaced[run] for run in runs if run in replaced]
        unasked = [run for run in earlier if not matches(run, self.config["retrain"])]
        return self.builder.earlier.warning(unasked)

    def notices(self) -> list[str]:
        reasons = dict.fromkeys(cell["waits_for"] for cell in self.report.settings["cells"])
        left_out = [f"Some rows are left out: {reason}." for reason in reasons if reason]
        return [*self.builder.datasets.summaries(), *left_out]

    def _closing_words(self) -> str:
        if self.invocation.runs_rule("plan"):
            return self._overview()
        asked = str(self.stamp) in self._built
        model = (
            f"\nTo use the model: {usage(self.report_folder / files.DELIVERED)}"
            if self.delivery
            else ""
        )
        return f"The report is {self.output(self.report)}{model}" if asked else ""

    def start(self) -> None:
        """Write the code and the specs that jobs read, so that later edits cannot reach them."""
        self._built = self.invocation.outputs_to_build()
        training = [run for run in self.runs if str(self.output(run)) in self._built]
        if warning := self._code_warning(training):
            raise UserError(warning)
        self._claim = claims.claim_while_running(
            self.results, (run.folder for run in (*self.runs, *self._candidates))
        )
        self.code.write_snapshot(self.snapshot)
        check_gpu(self._launcher)
        for job in self.jobs.values():
            if str(self.output(job)) in self._built and (
                job.hints or job.source or not self._spec(job).exists()
            ):
                files.write_json(self._spec(job), job.spec() | {"code": self.code.version})
        if str(self.stamp) in self._built:
            files.write_json(self.report_spec, self.report.spec() | {"inputs": {}})
        if str(self.measurement) in self._built:
            if training and self.delivery:
                at_once = (
                    self.invocation.local_gpus
                    or self.invocation.cores // self._launcher.threads(training[0], False)
                )
                first = self._first.nested if self._first else []
                self._measure.hints["estimate"] = overview.to_announce(
                    first,
                    training,
                    self._candidates,
                    None if self.invocation.on_cluster else at_once,
                )
            files.write_json(self._spec(self._measure), self._measure.spec())
        if self.invocation.on_cluster:
            saved = (self._scratch / "tasks.json").absolute()
            self.save([*self.jobs, "report", "measure"], saved)
            os.environ.update(OSRFLOW_ROOT=str(self.snapshot.absolute()), OSRFLOW_TASKS=str(saved))
        delivers = self.delivery and str(self.output(self.delivery)) in self._built
        for run in self._retrained.intersection(training + (self._candidates if delivers else [])):
            self._set_aside(run)

    def _set_aside(self, run: Job) -> None:
        (self.folder(run) / files.FAILURE).unlink(missing_ok=True)
        if (model := self.folder(run) / files.MODEL).exists():
            model.replace(model.with_name(files.REPLACED_MODEL))
        files.write_json(self._retraining, [*self._set_aside_before(), run.folder])

    def finish(self) -> None:
        print(self._closing_words())
        if str(self.stamp) in self._built and not self.config["only_finished"]:
            self._retraining.unlink(missing_ok=True)
        if str(self.stamp) in self._built and self._source:
            own_images.record_source(self.report_folder, self._source)
        claims.release(self._claim)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def targets(self) -> list[str]:
        warning = self._code_warning(self._to_do)
        if self.invocation.executes and not warning:
            # Not in `start`, which Snakemake skips when there is nothing to do.
            needed = {
                study: [job.folder for job in jobs if job.stage == "train"]
                for study, jobs in self.studies.items()
            }
            if self.delivery:
                needed["delivered model"] = [run.folder for run in self._candidates]
            claims.claim_for_studies(self.report_folder, needed)
        elif warning and not self.invocation.executes:
            print(f"osrflow: {warning}", file=sys.stderr)
        names = (self.report.output, "metrics.csv", "tables", "figures", self.stamp.name)
        own = [self.report_folder / name for name in names]
        return list(map(str, own + [self.output(job) for job in self.report.inputs.values()]))

    def downloads(self) -> list[str]:
        return [str(self.output(job)) for job in self.jobs.values() if job.stage == "download"]

    @cached_property
    def _measure(self) -> Job:
        folder = self._scratch.relative_to(self.cache).as_posix()
        runs = [*self._to_do, *self._candidates]
        return Job("measure", folder, {"workloads": overview.workloads(runs)})

    def _overview(self) -> str:
        cells = self.report.settings["cells"]
        waiting = Counter(cell["study"] for cell in cells if cell["waits_for"])
        table = overview.overview(
            self.studies, waiting, self.output, files.read_json(self.measurement)
        )
        return "\n".join(filter(None, [table, self._code_warning(self._to_do)]))

    def task(self, key: str, attempt: int = 1) -> Task:
        job = (
            self.report
            if key == "report"
            else self._measure
            if key == "measure"
            else self.jobs[key]
        )
        return self._launcher.task(job, self._spec(job), self._inputs(job), attempt)

    def _inputs(self, job: Job) -> list[str]:
        """A finished job asks for nothing, so that no newer file or rebuilt cache runs it again.

        With `ancient` in its place, one forced job would make Snakemake skip all work below it.
        """
        if job is not self.report and self._finished(job) and not self.invocation.needs_every_edge:
            return []
        paths = [self.output(needed) for needed in (*job.inputs.values(), *job.after)]
        if job in self._retrained or (job is self.report and self._report_is_outdated):
            paths.append(self._newest_file)
        return list(map(str, paths))

    @cached_property
    def _report_is_outdated(self) -> bool:
        """For when report.html is the target, and nothing asks for the stamp."""
        lacks_model = bool(self.delivery) and not (self.report_folder / files.DELIVERED).exists()
        return self.output(self.report).exists() and (lacks_model or not self.stamp.exists())

    @cached_property
    def _newest_file(self) -> Path:
        """As an input, it makes Snakemake run a job whose output exists."""
        files.write_text(path := self.cache / "outdated" / self.report.folder, "")
        return path

    def _spec(self, job: Job) -> Path:
        return self.report_spec if job is self.report else self.folder(job) / files.SPEC
