"""Run the workflow in this folder. All other arguments go to Snakemake."""

import os
import sys
from argparse import ArgumentParser
from pathlib import Path

from osrflow.layout import WORKFLOW


def _profile(name: str) -> list[str]:
    if Path(name).exists() or Path(name).name != "slurm":
        return ["--profile", name]
    # The installed package has all that its jobs need. --use-conda still turns conda on.
    return [f"--profile={WORKFLOW / 'profiles' / shipped}" for shipped in ("slurm", "no-conda")]


def main(parser: ArgumentParser, arguments: list[str]) -> None:
    presets = {path.stem: [str(path)] for path in sorted(WORKFLOW.glob("presets/*.yaml"))}
    parser.add_argument("--preset", choices=["demo", *presets], default="demo")
    parser.add_argument("--profile", help="slurm, or the folder of a Snakemake profile")
    # Snakemake would keep only the last --configfile, and so drop the preset.
    parser.add_argument("--configfile", "--configfiles", nargs="+", action="extend", default=[])
    own, others = parser.parse_known_args(arguments)
    command = [sys.executable, "-m", "snakemake", f"--snakefile={WORKFLOW / 'Snakefile'}"]
    if config_files := [*presets.get(own.preset, []), *own.configfile]:
        command += ["--configfile", *config_files]
    command += _profile(own.profile) if own.profile else ["--cores=all"]
    os.execv(sys.executable, [*command, *others])
