"""What was run: the settings, the departures from the papers, the data and each run's record."""

from collections import Counter
from datetime import timedelta

from osrflow import files
from osrflow.reporting.exhibit import Entry, Exhibit, Table
from osrflow.reporting.results import Result, Results, by_benchmark, by_series, finished, group

_MOST_UNFOLDED = 20
_NO_SUCH_RESULT = "the papers have no such result"


def _table(header: list[str], rows: list[list[str]]) -> Table:
    return Table(header, [[Entry(text) for text in row] for row in rows])


def run_records(results: Results) -> dict[str, files.Settings]:
    """By folder, parents and the delivered run too."""
    folders = [
        folder
        for cell in finished(results.all)
        for role, folder in cell.folders.items()
        if role in ("classifier", "generator", "run")
    ]
    if results.decision:
        folders.append(results.decision["evaluation"].rpartition("/")[0])
    return {
        f: files.read_json(results.root / f / files.TRAINING_RECORD) for f in dict.fromkeys(folders)
    }


def time_spent(records: list[files.Settings]) -> str:
    return str(timedelta(seconds=round(sum(record["seconds"] for record in records))))


def provenance_exhibits(results: Results, of_a_paper: bool) -> list[Exhibit]:
    records = run_records(results)
    exhibits = [
        Exhibit("settings", "settings", _settings(results)),
        Exhibit("data", "data", _data(results), notes=data_warnings(results)),
        *_left_out(results),
        Exhibit("machines", "machines", _machines(list(records.values()))),
        Exhibit("runs", "runs", _runs(results, records), folded=len(records) > _MOST_UNFOLDED),
    ]
    return [Exhibit("departures", "departures", _departures(results))] * of_a_paper + exhibits


def _departures(results: Results) -> Table:
    rows = []
    for benchmark, cells in by_benchmark(finished(results.all)).items():
        touched: dict[str, list[Result]] = {}
        for cell in cells:
            lines = [_NO_SUCH_RESULT] if cell.departures is None else cell.departures.values()
            for line in lines:
                touched.setdefault(line, []).append(cell)
        title = results.benchmark_title(benchmark)
        for line, members in touched.items():
            recipes = (results.series_title(*series) for series in by_series(members))
            rows.append([title, line, "all" if members == cells else "; ".join(recipes)])
        if not touched:
            rows.append([title, "none", "–"])
    return _table(["Benchmark", "Departure", "Recipes"], rows)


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
        return "the official file"
    return "a local copy, not the official file" if data["pinned"] else "local files"


def _data(results: Results) -> Table:
    rows = []
    for name, data in results.settings["datasets"].items():
        notes = results.data_notes.get(name, {})
        counts = ", ".join(
            f"{count:,} {part.replace('_', ' ')}"
            for part, count in notes.get("images", {}).items()
            if count
        )
        rows.append(
            [
                results.dataset_title(name),
                _source(data) + (f" ({notes['version']})" if "version" in notes else ""),
                f"{notes['classes']} classes; {counts}" if notes else "–",
                data["sha256"] or "–",
                notes.get("sha256", "–"),
            ]
        )
    return _table(
        [
            "Data set",
            "Source",
            "Images",
            "SHA-256 of the files",
            "SHA-256 of the pixels and labels",
        ],
        rows,
    )


def _left_out(results: Results) -> list[Exhibit]:
    rows = [
        [results.dataset_title(name), *left_out]
        for name, notes in results.data_notes.items()
        for left_out in notes.get("left_out", [])
    ]
    cells = [list(map(Entry, row)) for row in rows]
    table = Table(
        ["Data set", "Image", "Left out of", "Copy of, or in the group of"], cells, label_columns=3
    )
    return [Exhibit("left_out", "left_out", table, folded=True)] if rows else []


def data_warnings(results: Results) -> list[str]:
    troubles = {
        "across_splits": "Pictures or groups in several of your splits, which flatter the results",
        "across_classes": "Pictures in more than one class",
    }
    warnings = []
    for name, notes in results.data_notes.items():
        title = results.dataset_title(name)
        warnings += [f"{title}. {remark}" for remark in notes.get("remarks", [])]
        for key, words in troubles.items():
            if count := notes.get(key, {}).get("count"):
                examples = "; ".join(" and ".join(pair) for pair in notes[key]["examples"])
                warnings.append(f"{title}. {words}: {count:,}, such as {examples}.")
        if left_out := notes.get("left_out"):
            warnings.append(
                f"{title}. Images left out, as copies or for their group: {len(left_out):,}."
            )
        if copies := notes.get("copies"):
            warnings.append(f"{title}. Copies, which no split drawn here separates: {copies:,}.")
    return warnings


def _code(record: files.Settings) -> str:
    code = record.get("code", {})
    return ", ".join(filter(None, [code.get("version"), code.get("commit")])) or "–"


def _machines(records: list[files.Settings]) -> Table:
    def key(record: files.Settings) -> tuple[str, ...]:
        main = ("python", "torch", "numpy")
        return (
            record["hardware"],
            ", ".join(f"{name} {record['versions'][name]}" for name in main),
            _code(record),
        )

    rows = [
        [*words, str(len(same)), time_spent(same)] for words, same in group(records, key).items()
    ]
    return _table(["Hardware", "Versions", "osrflow", "Runs", "Training time"], rows)


def _runs(results: Results, records: dict[str, files.Settings]) -> Table:
    unknown = {
        cell.folders["run"]: cell.summary["classes"]["unknown"] for cell in finished(results.all)
    }
    rows = []
    for folder, record in records.items():
        names = unknown.get(folder, [])
        rows.append(
            [
                folder.removeprefix("runs/"),
                ", ".join(names) if len(names) <= 5 else f"{len(names)} classes",
                time_spent([record]),
                "earlier code, " * (folder in results.settings["earlier_code"]) + _code(record),
            ]
        )
    return _table(["Run", "Unknown classes", "Training time", "Code"], rows)
