"""How Snakemake was called. It fills some of this in only after reading the Snakefile."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from osrflow.plan.visible_gpus import count_gpus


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
    def default_resources(self) -> Any:
        return self.workflow.resource_settings._parsed_default_resources

    def on_command_line(self, key: str) -> bool:
        return key in self.workflow.config_settings.config

    def runs_rule(self, name: str) -> bool:
        return any(job.rule.name == name for job in self.workflow.dag.jobs)

    def force(self, output: Path) -> None:
        """Have a file made again although it exists, as --forcerun would."""
        self.workflow.dag.forcefiles.add(str(output))

    def outputs_to_build(self) -> set[str]:
        return {str(path) for job in self.workflow.dag.needrun_jobs() for path in job.output}

    @cached_property
    def local_gpus(self) -> int:
        return count_gpus()
