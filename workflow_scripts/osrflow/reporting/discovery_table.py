"""Table 5 of Liu et al. 2020: misclassified frames, in total for each category."""

import statistics
from collections import defaultdict
from dataclasses import replace

from osrflow.reporting.exhibit import Entry, Exhibit, Table, why_not_run
from osrflow.reporting.paper_data import category_key
from osrflow.reporting.published import Published
from osrflow.reporting.results import (
    Result,
    Results,
    by_benchmark,
    by_series,
    depart,
    finished,
    group,
)

AVERAGE = "Average"


def discovery_table(results: Results, published: Published) -> Exhibit:
    cells, name = results.of_study("discovery"), "peeler-table-5"
    notes = why_not_run("discovery", cells) + threshold_notes(cells)
    exhibit = Exhibit(name, name, published=published.table(5), notes=notes)
    cells = finished(cells)
    if not cells:
        return exhibit
    columns = group(cells, lambda cell: (cell.variant, cell.condition, cell.settings["annotated"]))
    quoted = any(results.published_row(benchmark) for benchmark in by_benchmark(cells))
    counts = sorted({annotated for *_, annotated in columns}) if quoted else []
    papers_rows = {category_key(row): row for row in published.settings(5)}
    papers_rows[category_key(AVERAGE)] = "Avg."

    def printed(benchmark: str, category: str, method: str, annotated: int) -> str | None:
        if not results.published_row(benchmark):
            return None
        row = papers_rows.get(category_key(category))
        return published.value(5, row, f"{method}, {annotated} annotated", "misclassified_frames")

    rows = []
    for benchmark, members in by_benchmark(cells).items():
        errors = {
            key: by_category([c for c in column if c.benchmark == benchmark], "misclassified")
            for key, column in columns.items()
        }
        # Every column counts the same videos' frames, so one of them gives the total.
        one_column = next(iter(by_series(members).values()))
        for category, irrelevant in by_category(one_column, "irrelevant").items():
            row = [
                Entry(results.benchmark_title(benchmark)),
                Entry(category),
                Entry(f"{irrelevant.mean:.1f}"),
                *(Entry(printed(benchmark, category, "VODC", n) or "–") for n in counts),
            ]
            for (variant, _, annotated), column in errors.items():
                theirs = printed(benchmark, category, "Ours", annotated)
                entry = column.get(category, Entry("–"))
                row.append(entry.beside(theirs) if variant == "peeler" else entry)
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


def threshold_notes(cells: list[Result]) -> list[str]:
    shares = dict.fromkeys(cell.settings["keep_relevant"] for cell in finished(cells))
    return [
        f"By design, the threshold rejects {100 * (1 - share):g}% of the frames with the object, "
        "and these count as misclassified. The paper does not say how it set its own."
        for share in shares
    ]


def by_category(cells: list[Result], count: str) -> dict[str, Entry]:
    """For each seed, the total over a category's videos from all folds; then the mean of those."""
    each_seed = defaultdict(list)
    for folds in group(cells, lambda cell: cell.seed).values():
        videos = [video for fold in folds for video in fold.summary["videos"]]
        categories = group(videos, lambda video: video["name"].rpartition("/")[0])
        totals = {
            category: sum(video[count] for video in categories[category])
            for category in sorted(categories)
        }
        for category, total in (totals | {AVERAGE: statistics.fmean(totals.values())}).items():
            each_seed[category].append(total)
    return {
        category: Entry(values=tuple(totals), decimals=1, departs=depart(cells))
        for category, totals in each_seed.items()
    }
