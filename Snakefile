# osrflow: open-set recognition studies, from raw images to results/<name>/report.html.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.0")
sys.path.insert(0, str(Path(workflow.basedir) / "workflow_scripts"))

from osrflow.plan.startup import checked_config_file, make_plan


configfile: checked_config_file(workflow)


plan = make_plan(config, workflow)


wildcard_constraints:
    name="[^/]+",
    evaluation="eval-[0-9a-f]+",
    result="[a-z]+-[0-9a-f]+",


onstart:
    plan.freeze()


onsuccess:
    print(plan.closing_line())


include: "rules/data.smk"
include: "rules/split.smk"
include: "rules/train.smk"
include: "rules/features.smk"
include: "rules/metrics.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        plan.targets(),
