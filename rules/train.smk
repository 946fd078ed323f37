rule train:
    """Train one run. Only a marker is declared, so the model is never deleted."""
    input:
        plan.inputs("runs"),
    output:
        plan.results / "runs/{name}/.done",
    log:
        plan.results / "logs/train/{name}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("runs")
    resources:
        **plan.resources("runs"),
    params:
        command=plan.command("runs"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule measure:
    """Time a few steps where training would run."""
    output:
        plan.measurement,
    log:
        plan.results / "logs/measure" / f"{plan.report_folder.name}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("measure")
    resources:
        **plan.resources("measure"),
    params:
        command=plan.command("measure"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
