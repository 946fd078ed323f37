rule illustrations:
    """Pick the images that the figures show, so that the report needs no data set."""
    input:
        plan.inputs("runs"),
    output:
        plan.results / "runs/{name}/{evaluation}/{result}/illustrations.npz",
    log:
        plan.results / "logs/illustrations/{name}/{evaluation}/{result}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("runs")
    resources:
        **plan.resources("runs"),
    params:
        command=plan.command("runs"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule fooled:
    """Pick the unknown images that a benchmark's best model takes most for known ones."""
    input:
        plan.inputs("examples"),
    output:
        plan.results / "examples/{name}/illustrations.npz",
    log:
        plan.results / "logs/fooled/{name}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("examples")
    resources:
        **plan.resources("examples"),
    params:
        command=plan.command("examples"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule report:
    """Write the page, its tables and figures, and metrics.csv. Only a marker is declared, so a failure deletes none."""
    input:
        plan.inputs("report"),
    output:
        touch(plan.stamp),
    log:
        plan.results / "logs/report" / f"{plan.report_folder.name}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("report")
    resources:
        **plan.resources("report"),
    params:
        command=plan.command("report"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
