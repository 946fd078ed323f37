"""How Snakemake was called. It fills some of this in only after reading the Snakefile."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any


@dataclass(frozen=True)
class Invocation:
    workflow: Any

    @property
    def cores(self) -> int:
        return self.workflow.resource_settings.cores or 1

    @property
    def conda(self) -> bool:
        methods = self.workflow.deployment_settings.deployment_method
        return any(method.name == "CONDA" for method in methods)

    @property
    def on_cluster(self) -> bool:
        return self.workflow.non_local_exec

    @property
    def executes(self) -> bool:
        return self.workflow.executor_plugin is not None and not self.workflow.dryrun

    @property
    def needs_every_edge(self) -> bool:
        """Whether jobs are forced, or a graph is drawn."""
        dag = self.workflow.dag_settings
        forced = bool(dag and (dag.forceall or dag.forcerun or dag.forcetargets))
        return forced or self.workflow.executor_plugin is None

    @property
    def group_rounds(self) -> int:
        """How many of a group's jobs follow one another, so that their times add up."""
        sizes = self.workflow.group_settings.group_components.values()
        return ceil(max(sizes, default=1) / self.cores)

    def on_command_line(self, key: str) -> bool:
        return key in self.workflow.config_settings.config

    def runs_rule(self, name: str) -> bool:
        return any(job.rule.name == name for job in self.workflow.dag.jobs)

    def outputs_to_build(self) -> set[str]:
        return {str(path) for job in self.workflow.dag.needrun_jobs() for path in job.output}

    @cached_property
    def local_gpus(self) -> int:
        """Counted without torch, which the process that runs Snakemake may lack."""
        if not shutil.which("nvidia-smi"):
            return 0
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
        present = sum(line.startswith("GPU ") for line in listing.splitlines())
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
            return present
        return min(present, sum(name.strip() not in ("", "-1") for name in visible.split(",")))
