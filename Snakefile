# osrflow: open-set recognition studies, from raw images to results/<name>/report.html.

import os
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# A cluster job reads this file again, and takes all else from the copy made at the start.
root = Path(os.getenv("OSRFLOW_ROOT") if workflow.remote_exec else workflow.basedir)
sys.path.insert(0, str(root / "workflow_scripts"))

from osrflow.plan import startup

for path in startup.config_files(workflow):

    configfile: path


plan = startup.make_plan(config, workflow)


wildcard_constraints:
    name="[^/]+",
    evaluation="eval-[0-9a-f]+",
    result="[a-z]+-[0-9a-f]+",


onstart:
    startup.start(plan, workflow)


onsuccess:
    plan.finish()


onerror:
    startup.fail(plan, workflow)


include: root / "rules/data.smk"
include: root / "rules/split.smk"
include: root / "rules/train.smk"
include: root / "rules/features.smk"
include: root / "rules/metrics.smk"
include: root / "rules/deliver.smk"
include: root / "rules/report.smk"
include: root / "rules/targets.smk"


rule all:
    """The report, and all that it needs."""
    default_target: True
    input:
        lambda wildcards: plan.targets(),
    localrule: True
