# Snakemake applies this file by itself.

# A path holds a digest of all that decides its content, so Snakemake's other triggers only
# cause needless work.
rerun-triggers: [mtime]
# Stages write atomically and each run has its own file lock, so a killed workflow just restarts.
nolock: true
rerun-incomplete: true
# A run that diverges stops no other.
keep-going: true
# The default solver starts a process for every scheduling decision.
scheduler: greedy
# All but the source cache, which would be in the home folder.
shared-fs-usage:
  - persistence
  - input-output
  - software-deployment
  - software-deployment-cache
  - sources
  - storage-local-copies
