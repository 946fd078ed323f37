rule download:
    """Fetch an archive into storage.data. Only a marker is declared, so the archive is never deleted."""
    output:
        plan.cache / "downloads/{name}/.done",
    log:
        plan.results / "logs/download/{name}.log",
    localrule: True
    conda:
        "../envs/osrflow.yaml"
    params:
        command=plan.command("downloads"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule prepare:
    """Turn a source into uint8 arrays."""
    input:
        plan.inputs("datasets"),
    output:
        plan.cache / "datasets/{name}/dataset.json",
    log:
        plan.results / "logs/prepare/{name}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("datasets")
    resources:
        **plan.resources("datasets"),
    params:
        command=plan.command("datasets"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
