rule deliver:
    """Choose a recipe and a score on validation data, and train it on all classes."""
    input:
        plan.inputs("choices"),
    output:
        plan.results / "choices/{name}/decision.json",
    log:
        plan.results / "logs/deliver/{name}.log",
    conda:
        "../envs/osrflow.yaml"
    threads: plan.threads("choices")
    resources:
        **plan.resources("choices"),
    params:
        command=plan.command("choices"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
