# All that `snakemake --use-conda` itself needs: conda env create -f envs/driver.yaml
name: osrflow
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - conda
  - pip
  - pip:
      - snakemake==9.27.2
