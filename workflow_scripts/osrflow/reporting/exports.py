"""Tables as CSV and LaTeX. A user's text stays text in both."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Sequence

from osrflow.reporting.exhibit import Entry, Table
from osrflow.reporting.results import Results
from osrflow.spreadsheets import inert

MARKED = "marked"  # the scale of a report of which only some values depart from the papers
_VERDICT_NOTES = {"uncounted": "not counted", "chance": "not after Holm's correction"}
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
        "†": r"$\dagger$",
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


def _matched(entry: Entry) -> str:
    return {True: "matched", False: "not matched", None: ""}[entry.matched]


def table_csv(table: Table, scale: str) -> str:
    """A line for each cell, so that its mean, spread and n are numbers of their own."""
    labels = table.label_columns
    lines: list[list[object]] = [
        [*table.header[:labels], "column", "value", "sd", "n", "published", "detail", "scale"]
    ]
    for row in table.rows:
        for column, entry in zip(table.header[labels:], row[labels:], strict=True):
            value = entry.mean if entry.values else entry.text
            interval = entry.text.partition(" ")[2] if entry.values else ""
            lines.append(
                [
                    *map(str, row[:labels]),
                    column,
                    value,
                    entry.sd,
                    len(entry.values) or None,
                    entry.published and float(entry.published.replace(",", "")),
                    ", ".join(filter(None, (interval, entry.detail, _matched(entry)))),
                    ("departs" if entry.departs else "paper") if scale == MARKED else scale,
                ]
            )
    return _csv(lines)


def _latex_cell(entry: Entry, marks: bool) -> str:
    """With the small print of the page, since a table travels alone."""
    seeds = entry.values and ", ".join(filter(None, (f"n = {len(entry.values)}", entry.detail)))
    paper = entry.published and ", ".join(
        filter(None, (f"paper {entry.published}", _matched(entry)))
    )
    below = [line for line in (seeds, paper, _VERDICT_NOTES.get(entry.tone)) if line]
    shown = str(entry) + (entry.mark if marks else "")
    lines = [_latex(shown), *(rf"\scriptsize {_latex(str(line))}" for line in below)]
    stacked = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}" if below else stacked


def table_latex(table: Table, footnote: str, marks: bool = False) -> str:
    """With `marks`, the footnote is about the entries that depart, and only they bring it."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    if marks:
        footnote = f"† {footnote}" if table.departs else ""
    columns = len(table.header)
    alignment = ("l" * table.label_columns).ljust(columns, "r")
    body = [
        line(map(_latex, table.header)),
        r"\hline",
        *(line(_latex_cell(entry, marks) for entry in row) for row in table.rows),
        r"\hline",
        *[rf"\multicolumn{{{columns}}}{{l}}{{\scriptsize {_latex(footnote)}}}"] * bool(footnote),
    ]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", r"\hline", *body, r"\end{tabular}", ""])
