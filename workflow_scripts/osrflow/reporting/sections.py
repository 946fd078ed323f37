"""Which claims and exhibits a report has, in their order."""

from osrflow.reporting import peeler_figures, peeler_tables, regularization_tables
from osrflow.reporting.claims import Claim
from osrflow.reporting.delivered import Delivered
from osrflow.reporting.diagnostics import diagnostic_exhibits
from osrflow.reporting.discovery_table import discovery_table
from osrflow.reporting.exhibit import Exhibit, Section
from osrflow.reporting.peeler_claims import peeler_claims
from osrflow.reporting.provenance import provenance_exhibits
from osrflow.reporting.published import Published
from osrflow.reporting.regularization_claims import regularization_claims
from osrflow.reporting.regularization_figures import figures
from osrflow.reporting.results import Results
from osrflow.reporting.studies import study_exhibits


def _regularization(results: Results) -> list[Exhibit]:
    """In the paper's order."""
    published, figure = Published("regularization"), figures(results)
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
    published = Published("peeler")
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


def _papers(results: Results) -> list[str]:
    studies = {"regularization": results.first_paper_studies, "peeler": peeler_tables.STUDIES}
    return [paper for paper, own in studies.items() if results.settings["studies"].keys() & own]


def claims(results: Results) -> list[Claim]:
    finders = {"regularization": regularization_claims, "peeler": peeler_claims}
    return [
        claim for paper in _papers(results) for claim in finders[paper](results, Published(paper))
    ]


def sections(results: Results, judged: list[Claim]) -> list[Section]:
    papers = {"regularization": _regularization, "peeler": _peeler}
    every = [
        Section("model", Delivered(results).exhibits() if results.decision else []),
        Section("claims", [claim.exhibit() for claim in judged]),
        *(Section(paper, papers[paper](results)) for paper in _papers(results)),
        Section("scores", diagnostic_exhibits(results)),
        Section("studies", study_exhibits(results)),
        Section("provenance", provenance_exhibits(results, bool(judged))),
    ]
    return [section for section in every if section.exhibits]
