# After another profile, this runs the jobs in the environment that runs Snakemake.
use-conda: false
