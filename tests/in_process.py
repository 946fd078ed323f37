"""Runs a plan's jobs in the test's own process, in place of Snakemake, which is slow to start."""

import contextlib
import io
import os
import sys
from copy import deepcopy
from importlib import import_module
from pathlib import Path
from unittest import mock

import yaml
from snakemake.utils import update_config

from osrflow.cli import gc
from osrflow.plan.invocation import Invocation
from osrflow.plan.plan import Plan
from osrflow.stages.entry import run_stage
from project import ROOT

_CONFIG = yaml.safe_load((ROOT / "config.yaml").read_text())


class _Call(Invocation):
    cores, local_gpus, executes = 1, 0, True
    conda = on_cluster = needs_every_edge = False

    def __init__(self):
        self.forced, self.to_build = set(), {}

    def on_command_line(self, key):
        return True

    def runs_rule(self, name):
        return False

    def force(self, output):
        self.forced.add(str(output))

    def outputs_to_build(self):
        return set(self.to_build)


class Workflow:
    """A call in the current folder. As in Snakemake, a job runs if its output is missing or forced,
    or if one of its inputs is made again; and a failed one stops only those that need it."""

    def __init__(self, preset, *layers, given=None):
        config = deepcopy(_CONFIG)
        preset = yaml.safe_load((ROOT / f"presets/{preset}.yaml").read_text())
        for layer in (preset, {"device": "cpu", "precision": "float32"}, *layers):
            update_config(config, layer)
        self.config, self.call = config, _Call()
        self.plan = plan = Plan(config, self.call, given or {})
        self.keys = {str(plan.output(job)): key for key, job in plan.jobs.items()}
        self.keys |= {str(plan.stamp): "report", str(plan.measurement): "measure"}
        self.failures = {}
        for target in plan.targets():
            self._must_build(target)

    def _must_build(self, output):
        if output not in self.call.to_build:
            task = self.plan.task(self.keys[output])
            rebuilt = [self._must_build(needed) for needed in task.inputs]
            if any(rebuilt) or output in self.call.forced or not Path(output).exists():
                self.call.to_build[output] = task
        return output in self.call.to_build

    @property
    def stages(self):
        return [_module(task).rpartition(".")[2] for task in self.call.to_build.values()]

    def run(self, before=None):
        """`before` names the stage at which the call is interrupted."""
        if not self.call.to_build:
            return self
        with mock.patch("osrflow.plan.plan.check_gpu"):
            self.plan.start()
        stopped = set()
        for stage, (output, task) in zip(self.stages, self.call.to_build.items(), strict=True):
            if stage == before:
                self.plan.clean_up()
                return self
            if stopped.isdisjoint(task.inputs):
                self._run_job(stage, Path(output), task)
            if output in self.failures or not stopped.isdisjoint(task.inputs):
                stopped.add(output)
        if not self.failures:
            self.plan.finish()
            return self
        goes_on = self.plan.note_failures(self.failures)
        self.plan.clean_up()
        if goes_on:
            with mock.patch.dict(os.environ, OSRFLOW_AFTER_FAILURE="1"):
                Workflow("test", self.config).run()
        return self

    def _run_job(self, stage, output, task):
        output.parent.mkdir(parents=True, exist_ok=True)
        words = task.words[task.words.index("-m") + 1 :] + ["--device=cpu"] * bool(task.device)
        try:
            if stage == "measure":  # it would only spend seconds on an estimate of the time
                output.write_text("{}")
                return
            with mock.patch.object(sys, "argv", words):
                run_stage(import_module(_module(task)).main)
        except SystemExit as stop:
            output.unlink(missing_ok=True)
            self.failures[str(output)] = str(stop.code).removeprefix("osrflow: ")
        else:
            if stage == "report":
                output.touch()


def _module(task):
    return task.words[task.words.index("-m") + 1]


def run_gc(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        gc.main(gc.ArgumentParser(), list(arguments))
    return output.getvalue()
