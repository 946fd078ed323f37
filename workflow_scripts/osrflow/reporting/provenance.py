"""What was run: the data, the settings and each run's record."""

from datetime import timedelta

from osrflow import files
from osrflow.reporting.exhibit import Entry, Exhibit, Table
from osrflow.reporting.results import Result, Results, by_benchmark, finished, group


def _table(header: list[str], rows: list[list[str]]) -> Table:
    return Table(header, [[Entry(text) for text in row] for row in rows])


def _distinct(values: list[object]) -> str:
    return ", ".join(dict.fromkeys(map(str, values)))


def runs(results: Results) -> dict[str, list[Result]]:
    return group(finished(results.all), lambda cell: cell.folders["run"])


def provenance_exhibits(results: Results) -> list[Exhibit]:
    tables = {"settings": _settings(results), "data": _data(results), "runs": _runs(results)}
    return [Exhibit(name, name, table) for name, table in tables.items()]


def _settings(results: Results) -> Table:
    benchmarks = by_benchmark(results.all)
    rows = [
        [
            setting,
            *(
                _distinct([cell.settings[setting] for cell in cells])
                for cells in benchmarks.values()
            ),
        ]
        for setting in sorted(results.all[0].settings)
    ]
    return _table(["Setting", *map(results.benchmark_title, benchmarks)], rows)


def _data(results: Results) -> Table:
    rows = [
        [
            data["title"],
            "the pinned file" if data["pinned"] else "a local copy with another checksum",
            data["sha256"],
        ]
        if data["sha256"]
        else [data["title"], "built in" if data["read"] else "not read", "–"]
        for data in results.settings["datasets"].values()
    ]
    return _table(["Data set", "Source", "SHA-256"], rows)


def _runs(results: Results) -> Table:
    rows = []
    for folder, (cell, *_) in runs(results).items():
        record = files.read_json(cell.folder("run") / files.TRAINING_RECORD)
        unknown = cell.summary["classes"]["unknown"]
        rows.append(
            [
                folder.removeprefix("runs/"),
                ", ".join(unknown) if len(unknown) <= 5 else f"{len(unknown)} classes",
                str(timedelta(seconds=round(record["seconds"]))),
                f"{record['hardware']}, torch {record['versions']['torch']}",
            ]
        )
    return _table(["Run", "Unknown classes", "Training time", "Hardware"], rows)
