# Partition, account, QOS, GPU type and the longest job are set in config.yaml, under `cluster`.
executor: slurm
use-conda: true
jobs: 100
cores: 8        # the most for one job
local-cores: 2  # downloads run on the login node
retries: 2      # a training job that got further uses none
latency-wait: 60

# Jobs of a few seconds go to the queue eight at a time.
groups:
  split: splits
  check: checks
  metrics: metrics
  illustrations: pictures
  fooled: pictures
group-components:
  splits: 8
  checks: 8
  metrics: 8
  pictures: 8

slurm-status-command: squeue        # with sacct, a cancelled job can hang the workflow
slurm-no-requeue: true              # Snakemake submits a pre-empted job again itself
slurm-pass-command-as-script: true  # paths stay text
