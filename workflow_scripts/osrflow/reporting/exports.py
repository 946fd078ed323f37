"""Tables as CSV and LaTeX. A user's text stays text in both."""

import csv
import io
from collections.abc import Iterable, Sequence

from osrflow.reporting.exhibit import Table
from osrflow.reporting.results import Results

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
        "±": r"$\pm$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "λ": r"$\lambda$",
        "–": "--",
    }
)


def _csv(rows: Iterable[Sequence[object]]) -> str:
    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()


def metrics_csv(results: Results) -> str:
    cell = ["study", "benchmark", "variant", "condition", "seed"]
    rows = [
        [*(getattr(result, name) for name in cell), *key, value, result.folders["features"]]
        for result in results.all
        for key, value in result.values.items()
    ]
    return _csv([[*cell, "split", "score", "metric", "value", "source"], *rows])


def table_csv(table: Table) -> str:
    """A line for each cell, so that its mean, spread and n are numbers of their own."""
    labels = table.label_columns
    lines: list[list[object]] = [
        [*table.header[:labels], "column", "value", "sd", "n", "published", "detail"]
    ]
    for row in table.rows:
        for column, entry in zip(table.header[labels:], row[labels:], strict=True):
            value = entry.mean if entry.values else entry.text
            lines.append(
                [
                    *map(str, row[:labels]),
                    column,
                    value,
                    entry.sd,
                    len(entry.values) or None,
                    entry.published,
                    entry.detail,
                ]
            )
    return _csv(lines)


def table_latex(table: Table) -> str:
    def line(cells: Iterable[object]) -> str:
        return " & ".join(str(cell).translate(_LATEX) for cell in cells) + r" \\"

    alignment = ("l" * table.label_columns).ljust(len(table.header), "r")
    body = [line(table.header), r"\hline", *map(line, table.rows)]
    return "\n".join(
        [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", *body, r"\hline", r"\end{tabular}", ""]
    )
