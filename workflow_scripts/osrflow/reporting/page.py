"""Writes a report's exhibits as files and as one page."""

import base64
import tomllib
import warnings
from collections import Counter
from pathlib import Path

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from osrflow import files, layout
from osrflow.reporting import exports, sections, wording
from osrflow.reporting.delivered import Delivered
from osrflow.reporting.exhibit import Exhibit, slug
from osrflow.reporting.plotting import style
from osrflow.reporting.provenance import data_warnings, run_records, time_spent
from osrflow.reporting.results import Results, by_benchmark, finished

TEMPLATES = layout.WORKFLOW / "report"
_MOST_PICTURE_BYTES = 10_000_000  # so that the page stays under 15 MB
_MOST_ROWS = 2000


def _write_files(exhibit: Exhibit, folder: Path, scale: str, footnote: str) -> str:
    """Return a figure's PNG in base64."""
    tables = {
        f"{exhibit.name}-{slug(title, unique=False).lower()}": t
        for title, t in exhibit.more.items()
    }
    marks = scale == exports.MARKED
    for name, table in (tables | ({exhibit.name: exhibit.table} if exhibit.table else {})).items():
        files.write_text(folder / "tables" / f"{name}.csv", exports.table_csv(table, scale))
        files.write_text(
            folder / "tables" / f"{name}.tex", exports.table_latex(table, footnote, marks)
        )
    if exhibit.figure is None:
        return ""
    if footnote and (exhibit.departs or not marks):
        exhibit.figure.supxlabel(footnote, x=0.995, ha="right", fontsize=7, color="0.4")
    for suffix in ("pdf", "png"):
        with files.atomic(path := folder / "figures" / f"{exhibit.name}.{suffix}") as partial:
            exhibit.figure.savefig(partial)
        exhibit.figure.set_layout_engine("none")  # once is enough, and takes half the time
    return base64.b64encode(path.read_bytes()).decode()


def within_limit(pictures: dict[str, str]) -> dict[str, str]:
    kept, size = {}, 0
    for name, picture in pictures.items():
        kept[name] = picture if (size := size + len(picture)) <= _MOST_PICTURE_BYTES else ""
    return kept


def shown_scale(results: Results) -> str:
    """What the results are, which need not be what their preset is called."""
    scale, datasets = results.settings["scale"], results.settings["datasets"].values()
    if not results.at_paper_scale:
        # The demo's scale is also the default of a user's own study, which may be on other data.
        return "other" if scale == "demo" and any(data["sha256"] for data in datasets) else scale
    if all(cell.departures == {} for cell in finished(results.all) or results.all):
        return "paper"
    return exports.MARKED if results.reproduces else "departs"


def write_report(results: Results, folder: Path) -> None:
    for subfolder in ("tables", "figures"):
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
    claims, scale = sections.claims(results), shown_scale(results)
    captions = tomllib.loads((TEMPLATES / "captions.toml").read_text(encoding="utf-8"))
    # A user's own study is no paper's, and needs no warning.
    warns = bool(claims) or scale in ("demo", "test")
    footnote = captions["footnotes"][scale] if warns else ""
    with matplotlib.rc_context(style()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the whole name
        parts = sections.sections(results, claims)
        pictures = {
            item.name: _write_files(item, folder, scale, footnote)
            for part in parts
            for item in part.exhibits
        }
    files.write_text(folder / "metrics.csv", exports.metrics_csv(results))
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"marks": scale == exports.MARKED, "most_rows": _MOST_ROWS}
    counts = Counter(claim.verdict for claim in claims)
    records = list(run_records(results).values())
    page = environment.get_template("report.html.j2").render(
        name=results.settings["name"],
        scale=scale,
        warns=warns,
        studies=results.settings["studies"],
        benchmarks=[results.benchmark_title(name) for name in by_benchmark(finished(results.all))],
        seeds=len({cell.seed for cell in finished(results.all)}),
        finished_cells=len(finished(results.all)),
        planned_cells=len(results.all),
        earlier_code=len(results.settings["earlier_code"]),
        run_count=len(records),
        time_spent=time_spent(records),
        gaps=list(dict.fromkeys(cell.waits_for for cell in results.all if cell.waits_for)),
        data_warnings=data_warnings(results),
        model=Delivered(results).summary() if results.decision else None,
        other_model=results.settings.get("other_model"),
        claims=claims,
        verdicts=[wording.so_many(counts[word], word) for word in wording.ORDER if counts[word]],
        sections=parts,
        labels={part.key: f"“{captions[part.key]['title']}”" for part in parts}
        | {
            item.name: captions[item.caption_key]["label"]
            for part in parts
            for item in part.exhibits
        },
        pictures=within_limit(pictures),
        captions=captions,
    )
    files.write_text(folder / "report.html", page)
