rule metrics:
    """Compute the scores and metrics from stored features."""
    input:
        plan.inputs("runs"),
    output:
        plan.results / "runs/{name}/{evaluation}/{result}/metrics.json",
    log:
        plan.results / "logs/metrics/{name}/{evaluation}/{result}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("runs")
    resources:
        **plan.resources("runs"),
    params:
        command=plan.command("runs"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
