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
