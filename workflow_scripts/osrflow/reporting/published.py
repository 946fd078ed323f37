"""The values that the papers print, kept as printed."""

import csv

from osrflow import layout
from osrflow.reporting.exhibit import Entry, Table


class Published:
    def __init__(self, paper: str) -> None:
        with (layout.WORKFLOW / "report/published.csv").open(encoding="utf-8", newline="") as file:
            self._rows = [row for row in csv.DictReader(file) if row["paper"] == paper]

    def _of_table(self, number: int) -> list[dict[str, str]]:
        return [row for row in self._rows if row["table"] == str(number)]

    def settings(self, *numbers: int) -> list[str]:
        """The benchmarks of these tables."""
        return list(dict.fromkeys(row["setting"] for n in numbers for row in self._of_table(n)))

    def value(
        self, number: int, setting: str | None, variant: str | None, metric: str
    ) -> str | None:
        for row in self._of_table(number):
            if (row["setting"], row["variant"], row["metric"].removesuffix("_percent")) == (
                setting,
                variant,
                metric,
            ):
                return row["value"]
        return None

    def table(self, number: int, turned: bool = False) -> Table:
        """The paper's whole table, with a column for each variant or, if `turned`, each metric."""
        cells = self._of_table(number)
        down, across = ("variant", "metric") if turned else ("metric", "variant")
        rows: dict[tuple[str, str], dict[str, str]] = {}
        for cell in cells:
            cell = cell | {"metric": cell["metric"].replace("_percent", " (%)").replace("_", " ")}
            value = " ± ".join(filter(None, (cell["value"], cell["plus_minus"])))
            rows.setdefault((cell["setting"], cell[down]), {})[cell[across]] = value
        columns = list(dict.fromkeys(column for values in rows.values() for column in values))
        return Table(
            ["Setting", down.capitalize(), *columns],
            [
                [
                    Entry(text)
                    for text in (*labels, *(values.get(column, "–") for column in columns))
                ]
                for labels, values in rows.items()
            ],
            label_columns=2,
        )
