"""Tables as CSV and LaTeX. A user's text stays text in both."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Sequence

from osrflow.reporting.exhibit import Table
from osrflow.reporting.results import Results
from osrflow.spreadsheets import inert

_PLAIN_LETTERS = "ßæÆœŒøØłŁ"
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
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
        "−": "$-$",
        "×": r"$\times$",
        "→": r"$\to$",
        "\r": " ",
        '"': r"\texttt{\char34}",
    }
)


def _latex(text: str) -> str:
    """pdfLaTeX stops at most other scripts, so there a character shows as its number."""

    def one(character: str) -> str:
        letter, *accents = list(unicodedata.normalize("NFD", character))
        if ord(character) in _LATEX or " " <= character <= "~":
            return character.translate(_LATEX)
        if character in _PLAIN_LETTERS:
            return character
        if not character.isprintable():
            return " "
        if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
            return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
        return rf"\ifdefined\Umathchar {character}\else(U+{ord(character):04X})\fi{{}}"

    return "".join(map(one, text))


def _csv(rows: Iterable[Sequence[object]]) -> str:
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
            verdict = {True: "matched", False: "not matched", None: ""}[entry.matched]
            interval = entry.text.partition(" ")[2] if entry.values else ""
            lines.append(
                [
                    *map(str, row[:labels]),
                    column,
                    value,
                    entry.sd,
                    len(entry.values) or None,
                    entry.published and float(entry.published.replace(",", "")),
                    ", ".join(filter(None, (interval, entry.detail, verdict))),
                ]
            )
    return _csv(lines)


def table_latex(table: Table) -> str:
    def line(cells: Iterable[object]) -> str:
        return " & ".join(_latex(str(cell)) for cell in cells) + r" \\"

    alignment = ("l" * table.label_columns).ljust(len(table.header), "r")
    body = [line(table.header), r"\hline", *map(line, table.rows)]
    return "\n".join(
        [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", *body, r"\hline", r"\end{tabular}", ""]
    )
