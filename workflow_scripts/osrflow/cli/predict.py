"""Print each image's class, or "unknown", as CSV. A higher score is more unknown."""

import csv
import signal
import sys
from argparse import ArgumentParser

from osrflow.spreadsheets import inert


def main(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("run", metavar="RUN_FOLDER", help="results/<name>/model, or any run")
    parser.add_argument(
        "images", metavar="IMAGES", nargs="+", help="image files, folders or videos"
    )
    parser.add_argument("--score", help="default: the one stored with the model")
    parser.add_argument("--keep", help="the share of known images to accept, such as 0.95")
    parser.add_argument(
        "--support",
        metavar="FOLDER",
        action="append",
        help="images of each class, for a few-shot model",
    )
    parser.add_argument(
        "--plugin",
        dest="plugins",
        metavar="FILE",
        action="append",
        default=[],
        help="one that the model or score needs",
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda, or a GPU such as cuda:1")
    options = vars(parser.parse_intermixed_args(arguments))
    options["support"], *more = options["support"] or [None]
    if more:
        parser.error("--support: give one folder, which holds a folder for each class")
    from osrflow import Recognizer  # after --help, which need not wait for torch

    images = options.pop("images")
    recognizer = Recognizer(**options)
    for note in recognizer.notes:
        print(f"osrflow: {note}", file=sys.stderr)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `| head` ends it quietly
    sys.stdout.reconfigure(errors="surrogateescape")  # type: ignore[union-attr]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["path", "label", "closest", "score"])
    for path, label, closest, score in recognizer.stream(images):
        writer.writerow([inert(path, "./"), inert(str(label)), inert(str(closest)), score])
