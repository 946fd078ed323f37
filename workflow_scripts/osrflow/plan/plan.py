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
from osrflow.integrity import is_whole
from osrflow.locks import file_lock
from osrflow.plan import claims, failure, overview, own_source, repairs
from osrflow.plan.builder import Builder
from osrflow.plan.code import Code, digest
from osrflow.plan.config import validate
from osrflow.plan.delivery import first_delivery
from osrflow.plan.gaps import Gaps, read_failures, write_failures
from osrflow.plan.given import Given
from osrflow.plan.gpu_check import check_gpu
from osrflow.plan.guard import DELIVERED_MODEL, Guard
from osrflow.plan.invocation import Invocation
from osrflow.plan.job import Job
from osrflow.plan.launcher import Launcher
from osrflow.plan.overlap import refuse_files_in_storage
from osrflow.plan.repeats import show_each_run_once
from osrflow.plan.report_spec import plan_report
from osrflow.plan.retraining import Retraining
from osrflow.plan.stored import Stored
from osrflow.plan.tasks import Task, Tasks
from osrflow.plan.unused import refuse_unused
from osrflow.publishing import takes_a_first_model, usage
from osrflow.report_record import MODEL_FILES, PAGE_FILES, ReportRecord


class Plan(Tasks):
    def __init__(self, raw_config: Mapping[str, Any], invocation: Invocation, given: Given) -> None:
        self.config, self.invocation = validate(raw_config), invocation
        self.storage = {
            key: Path(path).expanduser() for key, path in self.config["storage"].items()
        }
        self.results, self.cache = self.storage["results"], self.storage["cache"]
        for key in ("results", "cache"):
            if obstacle := files.obstacle(self.storage[key]):
                raise UserError(f"storage.{key}: {obstacle}. Name a folder.")
        self.report_folder = self.results / self.config["name"]
        self.code = Code(self.config["plugins"])
        self.snapshot = self.cache / "code" / self.code.digest_of_files()
        # Of this call alone: another may run meanwhile, or on other hardware.
        self._scratch = self.cache / "started" / uuid.uuid4().hex
        self.measurement = self._scratch / files.MEASURED
        self.report_spec = self._scratch / "report.json"
        self.stamp = self._scratch / "published"

        repairs.restore_runs(self.results, self.report_folder)
        self.builder = Builder(self.config, self.code, self.storage)
        refuse_unused(self.builder, given)
        show_each_run_once(self.builder)
        self.stored = Stored(self.storage)
        self._gaps = self._allowed_gaps()
        self._plan_jobs()
        for key, paths in self.builder.datasets.local_files.items():
            refuse_files_in_storage(self.storage, key, paths)
        self._source = self._own_source()
        self._refuse_blocked_folders()
        self._refuse_to_replace_others()
        repairs.mend_side_files([*self.jobs.values(), *self._nested], self.stored)

        self._retraining = Retraining(
            self.config["retrain"], invocation.on_command_line("retrain"), self.report_folder
        )
        self._retrained = self._retraining.choose(
            [*self.runs, *self._candidates], self.builder.replaced.values()
        )
        self.stored.asked_again |= self._retrained
        if self._retrained and self.delivery:
            self.stored.asked_again.add(self.delivery)
        self._to_do = [run for run in self.runs if not self.stored.finished(run)]
        self._guard = Guard(self.builder, self.report_folder, self._runs_by_study())
        self._launcher = Launcher(
            self.config, invocation, self.storage, self.snapshot, len(self._to_do)
        )
        self._first: Job | None = None
        if self.delivery and self._to_do and not self._gaps:
            self._put_estimate_and_model_first()

    def _allowed_gaps(self) -> Gaps | None:
        if not (self.config["only_finished"] or failure.is_going_on()):
            return None
        failures = read_failures(self.report_folder)
        return Gaps(self.stored, failures, may_train=not self.config["only_finished"])

    def _plan_jobs(self) -> None:
        settings, inputs = plan_report(self.builder, self._gaps)
        self.studies = self.builder.jobs_by_study()
        self.jobs = {job.folder: job for jobs in self.studies.values() for job in jobs}
        self.jobs |= {job.folder: job for leaf in inputs.values() for job in leaf.lineage()}
        self.runs = [job for job in self.jobs.values() if job.stage == "train"]
        self.delivery = self.jobs.get(settings["delivery"])
        has_model = (self.report_folder / files.DELIVERED / files.MODEL).exists()
        settings["other_model"] = has_model and not self.delivery
        self._nested = self.delivery.nested if self.delivery else []
        self._candidates = [job for job in self._nested if job.stage == "train"]
        report_code = [
            self.code.digest_of(["osrflow.stages.report"]),
            self.code.digest_of_files("report/"),
        ]
        names = {job.folder: job.hints.get("names") for job in inputs.values()}
        hints = {
            "built": digest([settings, report_code, names]),
            "has_gaps": bool(self._gaps and self._gaps.found),
        }
        self.report = Job("report", self.config["name"], settings, inputs, hints=hints)

    def _own_source(self) -> files.Settings | None:
        if not (self.config["images"] and "own" in self.builder.datasets.prepared):
            return None
        data = self.builder.datasets.prepared["own"]
        classes = [name for name, *_ in data.data.counts]
        return own_source.describe_source(
            self.report_folder, self.config["images"], data.settings["sha256"], classes
        )

    def _refuse_blocked_folders(self) -> None:
        """As when a link leads to a disk that is not mounted."""
        folders = map(self.folder, (self.report, *self.jobs.values(), *self._nested))
        for obstacle in filter(None, map(files.obstacle, (self.results / "logs", *folders))):
            raise UserError(f"{obstacle}. osrflow needs a folder there.")

    def _refuse_to_replace_others(self) -> None:
        """Now, and not after days of training."""
        names = (*PAGE_FILES, *(MODEL_FILES if self.delivery else ()))
        ReportRecord.read(self.report_folder).refuse_to_replace_others(self.report_folder, names)
        if self._source and self.config["named_by_images"]:
            own_source.refuse_other_source(self.report_folder, self._source)
        elif not self._source and not self.report.settings["delivering_study"]:
            own_source.refuse_study_without_images(self.report_folder)

    def _put_estimate_and_model_first(self) -> None:
        before = [self._measure]
        if takes_a_first_model(self.report_folder):
            self._first = first_delivery(self.builder)
            self.stored.asked_again.add(self._first)
            self._first.wait_for(self._measure)
            self.jobs |= {
                job.folder: job for job in self._first.lineage() if job is not self._measure
            }
            before.append(self._first)
        for run, job in product(self._to_do, before):
            run.wait_for(job)

    def folder(self, job: Job) -> Path:
        return self.stored.folder(job)

    def output(self, job: Job) -> Path:
        return self.stored.output(job)

    @cached_property
    def _report_is_current(self) -> bool:
        record = ReportRecord.read(self.report_folder)
        names = [name for name in record.checksums if self.delivery or name not in MODEL_FILES]
        return (
            record.built == self.report.hints["built"]
            and self.stored.are_current(record.models)
            and all(map(self.stored.finished, self.report.inputs.values()))
            and all(record.is_as_written(self.report_folder, name) for name in names)
        )

    def _runs_by_study(self) -> dict[str, list[Job]]:
        runs = {
            study: [job for job in jobs if job.stage == "train"]
            for study, jobs in self.studies.items()
        }
        return runs | ({DELIVERED_MODEL: self._candidates} if self.delivery else {})

    @cached_property
    def _untrained(self) -> list[Job]:
        """The runs that this call may train, with the candidates for the delivered model."""
        delivers = self.delivery and not self.stored.finished(self.delivery)
        candidates = [run for run in self._candidates if not self.stored.finished(run)]
        return self._to_do + (candidates if delivers else [])

    def notices(self) -> list[str]:
        reasons = dict.fromkeys(cell["waits_for"] for cell in self.report.settings["cells"])
        left_out = [f"Some rows are left out: {reason}." for reason in reasons if reason]
        outdated = self._guard.notices(self._untrained)
        shown_once = [line for lines in self.builder.shown_once.values() for line in lines]
        summaries = self.builder.datasets.summaries()
        return [*summaries, *dict.fromkeys(shown_once), *left_out, *outdated]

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

    def _builds(self, job: Job) -> bool:
        return str(self.output(job)) in self._built

    def start(self) -> None:
        """Write the code and the specs that jobs read, so that later edits cannot reach them."""
        self._built = self.invocation.outputs_to_build()
        training = [run for run in self.runs if self._builds(run)]
        delivers = self.delivery and self._builds(self.delivery)
        may_train = training + (self._candidates if delivers else [])
        if warning := self._guard.warning(set(may_train).intersection(self._untrained)):
            raise UserError(warning)
        self.code.write_snapshot(self.snapshot)
        check_gpu(self._launcher)
        self._claim_folders()
        building = {job.folder: job for job in self.jobs.values() if self._builds(job)}
        for job in building.values():
            if job.hints or job.source or not is_whole(self._spec(job)):
                files.write_json(self._spec(job), job.spec() | {"code": self.code.version})
        failures = read_failures(self.report_folder)
        write_failures(
            self.report_folder, {job: why for job, why in failures.items() if job not in building}
        )
        if str(self.stamp) in self._built:
            places = {name: {"root": "results", "folder": name} for name in self.report.inputs}
            files.write_json(self.report_spec, self.report.spec() | {"inputs": places})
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
        for run in self._retrained.intersection(may_train):
            self._retraining.begin(run)
        for run in may_train:
            repairs.renew_spec(self.folder(run), run, self.code.version)
        # A job runs one of its own steps only if that has no output.
        for step in (step for job in building.values() for step in job.nested):
            if not is_whole(self.output(step)):
                self.output(step).unlink(missing_ok=True)

    def _claim_folders(self) -> None:
        """Under the report's lock, since another workflow may have started during planning."""
        with file_lock(self.report_folder / files.LOCK):
            self._refuse_to_replace_others()
            # Results of other images keep their record until `finish` has replaced them.
            if self._source and not own_source.is_taken(self.report_folder):
                own_source.record_source(self.report_folder, self._source)
            folders = [job.folder for job in (self.report, *self.runs, *self._candidates)]
            self._claim = claims.claim_while_running(self.results, folders)

    def finish(self) -> None:
        if not failure.is_going_on():  # else the failed call has the last word
            print(self._closing_words())
        self._end_retraining()
        if str(self.stamp) in self._built and self._source:
            own_source.record_source(self.report_folder, self._source)
        self.clean_up()

    def clean_up(self) -> None:
        claims.release(self._claim)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def note_failures(self, messages: dict[str, str]) -> bool:
        """`messages` are by declared output. Returns whether to go on without those jobs.

        A report with gaps never replaces a complete one, unless `only_finished` asks for it.
        """
        folders = {
            str(self.output(job)): job.folder
            for job in self.jobs.values()
            if not self.folder(job).is_relative_to(self._scratch)
        }
        failed = {folders[output]: why for output, why in messages.items() if output in folders}
        failures = read_failures(self.report_folder) | failed
        write_failures(self.report_folder, failures)
        gaps = Gaps(Stored(self.storage), failures, may_train=True)
        evaluated = (job for job in self.report.inputs.values() if job.output == files.METRICS)
        goes_on = (
            bool(failed)
            and len(failed) == len(messages)
            and str(self.stamp) in self._built
            and not self.invocation.needs_every_edge
            and (self.config["only_finished"] or not self._has_complete_report())
            and not all(map(gaps.reason, evaluated))
        )
        if not self.config["retrain"] or (not goes_on and len(failed) == len(messages)):
            self._end_retraining()
        return goes_on

    def _end_retraining(self) -> None:
        failed = read_failures(self.report_folder) if self.config["retrain"] else {}
        jobs = (job for job in self.builder.jobs.values() if job.folder in failed)
        self._retraining.end(self.runs, jobs)

    def _has_complete_report(self) -> bool:
        has_gaps = ReportRecord.read(self.report_folder).has_gaps
        return self.output(self.report).exists() and not has_gaps

    def words_after_failure(self, went_on: bool) -> str:
        page = self.output(self.report)
        if str(self.stamp) not in self._built or not page.exists():
            return ""
        if went_on and not self._has_complete_report():
            return f"The report, with gaps for what failed, is {page}"
        words = f"{page} is still that of an earlier call."
        if self._has_complete_report() and read_failures(self.report_folder):
            return f"{words} For a new one with gaps, add only_finished=true."
        return words

    def targets(self) -> list[str]:
        warning = self._guard.warning(self._untrained)
        if self.invocation.executes and not warning:
            # Not in `start`, which Snakemake skips when there is nothing to do.
            self._guard.record_plan()
            repairs.copy_records(map(self.folder, (*self.runs, *self._candidates)))
        elif warning and not self.invocation.executes:
            print(f"osrflow: {warning}", file=sys.stderr)
        paths = [self.output(job) for job in self.report.inputs.values()]
        if not self._report_is_current or self.invocation.needs_every_edge:
            paths.append(self.stamp)
        elif self.invocation.executes:
            self._end_retraining()  # one that was interrupted after its last job
        return list(map(str, paths))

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
            self.studies, waiting, self.stored, files.read_json(self.measurement)
        )
        return "\n".join(filter(None, [table, self._guard.warning(self._untrained)]))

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
        if job is not self.report:
            if self.stored.finished(job):
                if not self.invocation.needs_every_edge:
                    return []
            elif self.output(job).exists():
                self.invocation.force(self.output(job))
        # A run does not wait for a check that has failed, as other cells may need it.
        waits = [other for other in job.after if not (self._gaps and self._gaps.reason(other))]
        return [str(self.output(needed)) for needed in (*job.inputs.values(), *waits)]

    def _spec(self, job: Job) -> Path:
        return self.report_spec if job is self.report else self.folder(job) / files.SPEC
