rule split:
    """Choose a seed's classes and its validation images."""
    input:
        plan.inputs("splits"),
    output:
        plan.results / "splits/{name}/split.npz",
    log:
        plan.results / "logs/split/{name}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("splits")
    resources:
        **plan.resources("splits"),
    params:
        command=plan.command("splits"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule check:
    """Refuse, before any training, a split that cannot fill its episodes."""
    input:
        plan.inputs("splits"),
    output:
        plan.results / "splits/{name}/{result}/.checked",
    log:
        plan.results / "logs/check/{name}/{result}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("splits")
    resources:
        **plan.resources("splits"),
    params:
        command=plan.command("splits"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
