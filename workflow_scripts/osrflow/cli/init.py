"""Write an editable config.yaml into this folder, which `osrflow run` then reads."""

import os
from argparse import ArgumentParser
from pathlib import Path

from osrflow import files
from osrflow.errors import UserError
from osrflow.layout import WORKFLOW

_HEADER = """\
# `osrflow run` lays this file over the installed one, so a line that you delete keeps the
# installed value. `osrflow run --preset NAME` takes one of the installed presets.

"""


def main(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.parse_args(arguments)
    if os.path.lexists(path := Path("config.yaml")):
        raise UserError("config.yaml is already here, and is left as it is.")
    files.write_text(path, _HEADER + (WORKFLOW / "config.yaml").read_text(encoding="utf-8"))
    print("Wrote config.yaml. Edit it, and then: osrflow run")
