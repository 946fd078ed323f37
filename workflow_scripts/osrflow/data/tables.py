"""Reads a CSV or TSV as a spreadsheet saves it. Every cell stays text."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from osrflow.errors import UserError

Columns = Mapping[str, Sequence[str]]  # each column's other names


def _records(reader: Any, source: Path | str) -> Iterator[tuple[str, list[str]]]:
    while True:
        where = f"{source}, line {reader.line_num + 1}"
        try:
            yield where, next(reader)
        except StopIteration:
            return
        except csv.Error:
            raise UserError(f"{where}: a quote is not closed, or text follows it.") from None


def rows(
    content: bytes, source: Path | str, required: Columns, optional: Columns
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row that is not empty, with its place for messages."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{source} is not UTF-8 text. Save it as CSV UTF-8.") from None
    columns = {**required, **optional}
    meanings = {name: column for column, others in columns.items() for name in (column, *others)}
    for delimiter in ",;\t":
        reader = csv.reader(
            io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        titles = ([cell.strip().lower().replace(" ", "_") for cell in cells] for cells in reader)
        # A column's own name wins over its other names.
        headers = (
            [title if meanings.get(title) in row else meanings.get(title, title) for title in row]
            for row in titles
        )
        with suppress(csv.Error):  # quotes may not suit this delimiter
            if header := next((cells for cells in headers if set(cells) >= required.keys()), None):
                break
    else:
        *first, last = required
        raise UserError(f"{source} has no header with the columns {', '.join(first)} and {last}.")
    for column in columns:
        if header.count(column) > 1:
            raise UserError(f"{source} has two columns for {column}. Rename or remove one.")
    for where, cells in _records(reader, source):
        if any(map(str.strip, cells[len(header) :])):
            raise UserError(
                f"{where} has more cells than the header. Put text with '{delimiter}' in quotes."
            )
        row = dict.fromkeys(columns, "") | dict(zip(header, map(str.strip, cells), strict=False))
        if any(row.values()):
            yield where, row
