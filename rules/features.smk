rule features:
    """Store a model's features and logits."""
    input:
        plan.inputs("runs"),
    output:
        plan.results / "runs/{name}/{evaluation}/features.npz",
    log:
        plan.results / "logs/features/{name}/{evaluation}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("runs")
    resources:
        **plan.resources("runs"),
    params:
        command=plan.command("runs"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule episodes:
    """Store a few-shot model's distances on the test episodes."""
    input:
        plan.inputs("runs"),
    output:
        plan.results / "runs/{name}/{evaluation}/episodes.npz",
    log:
        plan.results / "logs/episodes/{name}/{evaluation}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("runs")
    resources:
        **plan.resources("runs"),
    params:
        command=plan.command("runs"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
