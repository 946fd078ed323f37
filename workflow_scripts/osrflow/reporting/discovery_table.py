"""Table 5 of Liu et al. 2020: misclassified frames, by category."""

import statistics
from dataclasses import replace

from osrflow.reporting.exhibit import Entry, Exhibit, Table, why_not_run
from osrflow.reporting.published import Published
from osrflow.reporting.results import Result, Results, by_benchmark, finished, group


def discovery_table(results: Results, published: Published) -> Exhibit:
    cells, name = results.of_study("discovery"), "peeler-table-5"
    exhibit = Exhibit(
        name, name, published=published.table(5), notes=why_not_run("discovery", cells)
    )
    cells = finished(cells)
    if not cells:
        return exhibit
    columns = group(cells, lambda cell: (cell.variant, cell.condition, cell.settings["annotated"]))
    quoted = any(results.published_row(benchmark) for benchmark in by_benchmark(cells))
    counts = sorted({annotated for *_, annotated in columns}) if quoted else []
    rows = []
    for benchmark, members in by_benchmark(cells).items():
        irrelevant = by_category(members, "irrelevant")
        errors = {
            key: by_category([c for c in column if c.benchmark == benchmark], "misclassified")
            for key, column in columns.items()
        }
        for category, entry in irrelevant.items():
            setting = (
                category.lower().replace("_", " ").replace("average", "Avg.")
                if results.published_row(benchmark)
                else None
            )
            row = [
                Entry(results.benchmark_title(benchmark)),
                Entry(category),
                Entry(f"{entry.mean:.1f}"),
            ]
            row += [
                Entry(
                    published.value(5, setting, f"VODC, {n} annotated", "misclassified_frames")
                    or "–"
                )
                for n in counts
            ]
            for key, column in errors.items():
                printed = published.value(
                    5, setting, f"Ours, {key[2]} annotated", "misclassified_frames"
                )
                row.append(replace(column.get(category, Entry("–")), published=printed))
            rows.append(row)
    header = [
        "Benchmark",
        "Category",
        "Frames without the object",
        *(f"VODC (quoted), {n} annotated" for n in counts),
    ]
    for variant, condition, annotated in columns:
        header.append(
            results.series_title(
                variant,
                f"{annotated} annotated" if condition in ("", str(annotated)) else condition,
            )
        )
    return replace(exhibit, table=Table(header, rows, 2))


def by_category(cells: list[Result], count: str) -> dict[str, Entry]:
    """For each seed, the mean over a category's videos from all folds; then the mean of those."""
    means: dict[str, list[float]] = {}
    for folds in group(cells, lambda cell: cell.seed).values():
        videos: dict[str, list[float]] = {}
        for video in (video for fold in folds for video in fold.summary["videos"]):
            videos.setdefault(video["name"].rpartition("/")[0], []).append(video[count])
        categories = {category: statistics.fmean(videos[category]) for category in sorted(videos)}
        for category, mean in (
            categories | {"Average": statistics.fmean(categories.values())}
        ).items():
            means.setdefault(category, []).append(mean)
    return {category: Entry(values=tuple(values), decimals=1) for category, values in means.items()}
