rule fetch:
    """All downloads. Nothing after them needs a network."""
    input:
        lambda wildcards: plan.downloads(),
    localrule: True


rule plan:
    """Print what would be trained, and the disk and time that it needs."""
    input:
        plan.measurement,
    localrule: True


# The report's files are no rule's outputs. As the names of rules, they can still be targets.
for file_name in ("report.html", "metrics.csv"):

    rule:
        name:
            str(plan.report_folder / file_name)
        input:
            lambda wildcards: plan.targets(),
        localrule: True
