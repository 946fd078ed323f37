"""What was run: the data, the settings and each run's record."""

from collections import Counter
from datetime import timedelta

from osrflow import files
from osrflow.reporting.exhibit import Entry, Exhibit, Table
from osrflow.reporting.results import Result, Results, by_benchmark, finished


def _table(header: list[str], rows: list[list[str]]) -> Table:
    return Table(header, [[Entry(text) for text in row] for row in rows])


def runs(results: Results) -> dict[str, Result]:
    """Every run's folder, parents too, with a cell that uses it."""
    return {
        folder: cell
        for cell in finished(results.all)
        for role, folder in cell.folders.items()
        if role in ("classifier", "generator", "run")
    }


def provenance_exhibits(results: Results) -> list[Exhibit]:
    tables = {"settings": _settings(results), "data": _data(results), "runs": _runs(results)}
    return [Exhibit(name, name, table) for name, table in tables.items()]


def _settings(results: Results) -> Table:
    """The most common value of each setting, and then where each benchmark's cells differ."""
    usual = {
        setting: Counter(str(cell.settings[setting]) for cell in results.all).most_common(1)[0][0]
        for setting in results.all[0].settings
    }
    rows = [["Unless listed below", "; ".join(f"{name}: {value}" for name, value in usual.items())]]
    for benchmark, cells in by_benchmark(results.all).items():
        values = {
            name: " / ".join(dict.fromkeys(str(cell.settings[name]) for cell in cells))
            for name in usual
        }
        changes = [f"{name}: {value}" for name, value in values.items() if value != usual[name]]
        rows.append([results.benchmark_title(benchmark), "; ".join(changes)])
    return _table(["Benchmark", "Settings"], rows)


def _source(data: files.Settings) -> str:
    if not data["sha256"]:
        return "built in" if data["read"] else "not read"
    if data["sha256"] == data["pinned"]:
        return "the pinned archive"
    return "a local copy, not the pinned archive" if data["pinned"] else "a local copy"


def _data(results: Results) -> Table:
    datasets = results.settings["datasets"].values()
    rows = [[data["title"], _source(data), data["sha256"] or "–"] for data in datasets]
    return _table(["Data set", "Source", "SHA-256"], rows)


def _code(record: files.Settings, earlier: bool) -> str:
    code = record.get("code", {})
    return ", ".join(
        filter(None, ["earlier code" * earlier, code.get("version"), code.get("commit")])
    )


def _runs(results: Results) -> Table:
    rows = []
    for folder, cell in runs(results).items():
        record = files.read_json(cell.root / folder / files.TRAINING_RECORD)
        unknown = cell.summary["classes"]["unknown"]
        rows.append(
            [
                folder.removeprefix("runs/"),
                ", ".join(unknown) if len(unknown) <= 5 else f"{len(unknown)} classes",
                str(timedelta(seconds=round(record["seconds"]))),
                f"{record['hardware']}, torch {record['versions']['torch']}",
                _code(record, folder in results.settings["earlier_code"]),
            ]
        )
    return _table(["Run", "Unknown classes", "Training time", "Hardware", "Code"], rows)
