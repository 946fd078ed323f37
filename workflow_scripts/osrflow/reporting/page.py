"""Assembles the sections, and writes them as files and as one page."""

import base64
import tomllib
from pathlib import Path

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from osrflow import files, layout
from osrflow.reporting import exports, peeler_figures, peeler_tables, regularization_tables
from osrflow.reporting.discovery_table import discovery_table
from osrflow.reporting.exhibit import Exhibit, Section
from osrflow.reporting.plotting import STYLE
from osrflow.reporting.provenance import provenance_exhibits, runs
from osrflow.reporting.published import Published
from osrflow.reporting.regularization_figures import figures
from osrflow.reporting.results import Results
from osrflow.reporting.studies import study_exhibits

TEMPLATES = layout.WORKFLOW / "report"


def _regularization(results: Results) -> list[Exhibit]:
    """In the paper's order."""
    published, figure = Published(TEMPLATES / "published.csv", "regularization"), figures(results)
    table = {n: regularization_tables.results_table(results, published, n) for n in range(2, 12)}
    return [
        figure[1],
        figure[2],
        regularization_tables.benchmarks_table(results),
        regularization_tables.l2_search_table(results),
        *(table[number] for number in (2, 3, 4)),
        *(figure[number] for number in (3, 4, 5)),
        *(table[number] for number in range(5, 12)),
    ]


def _peeler(results: Results) -> list[Exhibit]:
    published = Published(TEMPLATES / "published.csv", "peeler")
    table = {n: peeler_tables.comparison_table(results, published, n) for n in (2, 3, 4)}
    return [
        peeler_tables.paradigms_table(results),
        peeler_figures.episode_figure(results),
        peeler_figures.plane_figure(results),
        table[2],
        peeler_figures.generated_sheet(results),
        table[3],
        table[4],
        peeler_figures.ablation_figure(results),
        discovery_table(results, published),
    ]


def _sections(results: Results) -> list[Section]:
    sections = []
    if results.settings["studies"].keys() & regularization_tables.STUDIES:
        sections.append(Section("regularization", _regularization(results)))
    if results.settings["studies"].keys() & peeler_tables.STUDIES:
        sections.append(Section("peeler", _peeler(results)))
    return [
        *sections,
        Section("studies", study_exhibits(results)),
        Section("provenance", provenance_exhibits(results)),
    ]


def _write_files(exhibit: Exhibit, folder: Path) -> str | None:
    """Return a figure's PNG in base64."""
    if exhibit.table:
        files.write_text(
            folder / "tables" / f"{exhibit.name}.csv", exports.table_csv(exhibit.table)
        )
        files.write_text(
            folder / "tables" / f"{exhibit.name}.tex", exports.table_latex(exhibit.table)
        )
    if exhibit.figure is None:
        return None
    for suffix in ("pdf", "png"):
        with files.atomic(path := folder / "figures" / f"{exhibit.name}.{suffix}") as partial:
            exhibit.figure.savefig(partial)
    return base64.b64encode(path.read_bytes()).decode()


def _scale(results: Results) -> str:
    """The demo's scale is also the default of a user's own study, which may be on other data."""
    scale, datasets = results.settings["scale"], results.settings["datasets"].values()
    return "other" if scale == "demo" and any(data["sha256"] for data in datasets) else scale


def write_report(results: Results, folder: Path) -> None:
    for subfolder in ("tables", "figures"):
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(STYLE):
        sections = _sections(results)
        pictures = {
            item.name: _write_files(item, folder)
            for section in sections
            for item in section.exhibits
        }
    files.write_text(folder / "metrics.csv", exports.metrics_csv(results))
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.j2").render(
        name=results.settings["name"],
        scale=_scale(results),
        studies=results.settings["studies"],
        earlier_code=len(results.settings["earlier_code"]),
        run_count=len(runs(results)),
        sections=sections,
        pictures=pictures,
        captions=tomllib.loads((TEMPLATES / "captions.toml").read_text(encoding="utf-8")),
    )
    files.write_text(folder / "report.html", page)
