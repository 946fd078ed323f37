"""Time osrflow's training step, data included, beside a plain PyTorch loop."""

import os
from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

from osrflow import files
from osrflow.benchmark.workloads import WORKLOADS
from osrflow.errors import UserError
from osrflow.plan.checks import integer, number

_COLUMNS = "{:10}{:>10}{:>10}{:>10}{:>22}{:>10}{:>10}  {}"


def _row(name: str, found: files.Settings) -> str:
    low, high = found["speedup_range"]
    return _COLUMNS.format(
        name,
        *(f"{rate:,.0f}" for rate in found["images_per_second"].values()),
        f"{found['speedup']:.2f}× ({low:.2f}–{high:.2f})",
        f"{found['speedup_over_tuned']:.2f}×",
        f"{found['share_of_matrix_rate']:.0%}",
        ", ".join([f"{found['baseline_workers']} loader workers", *found["fast_paths"]]),
    )


def _refuse_to_replace_another_file(path: Path) -> None:
    if (
        os.path.lexists(path)
        and not {"matrix_rate", "workloads"} <= files.read_json_or(path, {}).keys()
    ):
        raise UserError(f"--json: {path} exists, and is no earlier benchmark. Name another file.")


def main(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--repeats", default=5, help="default: 5")
    parser.add_argument("--seconds", default=2, help="the least for each timing; default: 2")
    parser.add_argument("--threads", help="default: all cores")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--precision", choices=["auto", "float32"], default="auto")
    parser.add_argument("--compile", choices=["auto", "true", "false"], default="auto")
    parser.add_argument("--cuda-graphs", action=BooleanOptionalAction, default=True)
    options = parser.parse_args(arguments)
    seconds = number(open_low=True)(options.seconds, "--seconds")
    repeats = integer(1, 1000)(options.repeats, "--repeats")
    if options.json:
        _refuse_to_replace_another_file(options.json)
    # Imported here, so that --help does not wait for torch.
    from osrflow.benchmark.timing import Bench, cores
    from osrflow.training.hardware import claim_hardware

    threads = integer(1, 1024)(options.threads or cores(), "--threads")
    with claim_hardware(options.device, options.precision, threads) as hardware:
        bench = Bench(hardware, seconds, repeats, options.compile, options.cuda_graphs)
        report = bench.machine()
        report.update(matrix_rate=bench.matrix_rate(), workloads={})
        print(
            "; ".join(
                f"{key}: {value}"
                for key, value in (report["hardware"] | report["versions"]).items()
            )
        )
        print(
            f"Matrix products: {report['matrix_rate'] / 1e12:.3g} TFLOP/s. Images a second, and "
            f"ratios, as medians of {repeats}:"
        )
        print(
            _COLUMNS.format(
                "",
                "plain",
                "autocast",
                "osrflow",
                "over plain (range)",
                "over auto",
                "of matrix",
                "",
            )
        )
        for name in options.workloads:
            found = report["workloads"][name] = bench.measure(WORKLOADS[name])
            achieved = found["images_per_second"]["osrflow"] * found["operations_per_image"]
            found["share_of_matrix_rate"] = achieved / report["matrix_rate"]
            print(_row(name, found), flush=True)
            if options.json:
                files.write_json(options.json, report)
