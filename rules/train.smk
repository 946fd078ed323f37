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
    threads: plan.threads()
    params:
        command=plan.command("runs"),
    shell:
        "{params.command} --threads {threads} 2>&1 | tee {log:q}"
