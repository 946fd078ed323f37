"""Which of a manifest's columns give each image's path, label, split and group."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from osrflow.data.layouts.class_names import UNLABELLED
from osrflow.data.layouts.listing import Part, some
from osrflow.data.layouts.split_names import plain_part, splits_among
from osrflow.data.tables import Table, read_list, read_table, title_of
from osrflow.data.tree import base_name
from osrflow.errors import UserError

T = TypeVar("T")
Named = Mapping[str, str | None]  # the setting `columns`: a title for a role, or None for no column

# For each role, its titles from the surest to the least sure. A surer one wins.
_TITLES = {
    "path": (
        ("path",),
        ("file", "filename", "file_name", "filepath", "file_path", "image", "image_path"),
        ("filepaths", "filenames", "fname", "img", "img_path", "image_name", "image_id"),
        ("name",),
        ("id",),
    ),
    "label": (("label",), ("class", "category"), ("labels", "class_name"), ("target",)),
    "split": (("split",), ("set", "subset", "partition")),
    "group": (("group",), ("group_id", "groups")),
}
# Columns of true and false, as fastai's is_valid, with the split that each answer means.
_FLAGS = {
    **dict.fromkeys(("is_valid", "is_val", "is_validation"), (Part.VAL, Part.TRAIN)),
    "is_test": (Part.TEST, Part.TRAIN),
    **dict.fromkeys(("is_train", "is_training", "is_training_image"), (Part.TRAIN, Part.TEST)),
}
_ROBOFLOW_TABLE = "_classes.csv"
# Excel saves true and false in the user's language.
_TRUE = "true yes 1 1.0 wahr vrai verdadero verdadeiro vero waar"
_FALSE = "false no 0 0.0 falsch faux falso onwaar"
_ANSWERS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(["", *_FALSE.split()], False)


class NoManifest(UserError):
    """The table does not label these images at all, as opposed to having a faulty row."""


class Columns:
    """Reads a manifest's cells by their role, and knows which columns have had none."""

    def __init__(self, content: bytes, source: str, named: Named, needs_label: bool) -> None:
        self._named = named
        paths, labels = (set().union(*self._titles(role)) for role in ("path", "label"))
        self.table: Table = read_table(
            content,
            source,
            [
                lambda titles: bool(titles & paths and titles & labels),
                lambda titles: bool(titles & paths) and len(titles - {""}) > 1,
                lambda titles: bool(titles & paths),
            ],
        )
        if not (needs_label or paths & set(self.table.titles)) and "path" in paths:
            self.table = read_list(content, source)
        self._used: dict[int, str] = {}  # each column's role, by its place
        self._class_columns = self._sure_class_columns()
        self._places = {role: self._find(role) for role in _TITLES}
        if (path := self._places["path"]) is None:
            raise self.lacking("path")
        self.path_title = self.table.header[path]
        self._split_columns = self._find_splits()
        if self._places["label"] is None:
            self._find_other_labels()
        if needs_label and not self.has("label"):
            raise self.lacking("label")

    def has(self, role: str) -> bool:
        return role in self._used.values()

    def _true_or_false(self, places: Iterable[int]) -> list[int]:
        cells = self.table.cells
        return [p for p in places if all(cell.lower() in _ANSWERS for cell in cells(p))]

    def _marked(self, places: list[int]) -> list[list[int]]:
        """For each row, those of the columns that are true."""
        for place in places:
            answers = {cell: _ANSWERS.get(cell.lower()) for cell in self.table.cells(place)}
            self._checked(place, answers, "true or false")
        return [[p for p in places if _ANSWERS[cells[p].lower()]] for cells in self.table.rows]

    def _sure_class_columns(self) -> list[int]:
        """Columns of 0 and 1 that can only be classes, though one be titled label, file or set."""
        others = {*_FLAGS, *(title_of(title) for title in self._named.values() if title)}
        places = self._true_or_false(p for p in self._free() if self.table.titles[p] not in others)
        if places and base_name(str(self.table.source)) == _ROBOFLOW_TABLE:
            return [p for p in self._free()[1:] if self.table.titles[p] not in others]
        marked = self._marked(places)
        one_each = set(map(len, marked)) == {1} and len({row[0] for row in marked}) > 1
        return places if one_each else []

    def _titles(self, role: str) -> tuple[tuple[str, ...], ...]:
        if role in self._named:
            title = self._named[role]
            return ((title_of(title),),) if title else ()
        claimed = {title_of(title) for title in self._named.values() if title}
        return tuple(tuple(t for t in rank if t not in claimed) for rank in _TITLES[role])

    def _find(self, role: str) -> int | None:
        for rank in self._titles(role):
            titles = enumerate(self.table.titles)
            places = [p for p, title in titles if title in rank and p not in self._class_columns]
            if len(places) > 1:
                found = " and ".join(self.table.header[place] for place in places)
                raise UserError(
                    f"{self.table.source} has two columns for the {role}: {found}. "
                    f"Remove one, or name the right one with 'columns={{{role}: NAME}}'."
                )
            if places:
                self._used[places[0]] = role
                return places[0]
        if self._named.get(role):
            raise self.lacking(role)
        return None

    def lacking(self, role: str) -> UserError:
        found = ", ".join(filter(None, self.table.header))[:300] or "none"
        accepted = ", ".join(title for rank in self._titles(role) for title in rank)
        return NoManifest(
            f"{self.table.source} has no column for the {role}. Its columns: {found}. "
            f"Accepted: {accepted}. Name yours in a first row, or with 'columns={{{role}: NAME}}'."
        )

    def _free(self) -> list[int]:
        """A column without a title, such as pandas' index, is none of the user's."""
        titled = (place for place, title in enumerate(self.table.header) if title)
        return [place for place in titled if place not in self._used]

    def cells(self, role: str) -> list[str]:
        place = self._places[role]
        return [""] * len(self.table.rows) if place is None else self.table.cells(place)

    def _find_splits(self) -> list[int]:
        places = [] if self._places["split"] is None else [self._places["split"]]
        if not places and "split" not in self._named:
            places = [place for place in self._free() if self.table.titles[place] in _FLAGS]
            places = places or list(filter(self._holds_split_names, self._free()))
            if len(places) > 1 and self.table.titles[places[0]] not in _FLAGS:
                found = some(self.table.header[place] for place in places)
                raise UserError(
                    f"{self.table.source} has splits in {found}. "
                    "Name the right column with 'columns={split: NAME}'."
                )
        self._used |= dict.fromkeys(places, "split")
        return places

    def _meanings(self, place: int) -> dict[str, Part | None]:
        values = set(self.table.cells(place))
        splits = splits_among(values) | {"": Part.TRAIN}
        return {value: splits.get(value, plain_part(value)) for value in values}

    def _holds_split_names(self, place: int) -> bool:
        parts = set(self._meanings(place).values())
        return len(parts) > 1 and None not in parts

    def _checked(self, place: int, meanings: Mapping[str, T | None], expected: str) -> list[T]:
        found = []
        for row, cell in enumerate(self.table.cells(place)):
            if (meaning := meanings[cell]) is None:
                fault = f"the {self.table.header[place]} must be {expected}, not '{cell}'."
                if self._used.get(place) == "split":
                    fault += " If this column is no split, set 'columns={split: null}'."
                raise UserError(f"{self.table.where(row)}: {fault}")
            found.append(meaning)
        return found

    def parts(self) -> list[Part] | None:
        """None, if no column gives them."""
        if not (places := self._split_columns):
            return None
        if self.table.titles[places[0]] not in _FLAGS:
            return self._checked(places[0], self._meanings(places[0]), "train, val or test")
        flags = {place: _FLAGS[self.table.titles[place]] for place in places}
        parts = []
        for row, marked in enumerate(self._marked(places)):
            meant = {flags[p][0] for p in marked} or {otherwise for _, otherwise in flags.values()}
            if len(meant) > 1:
                titles = " and ".join(self.table.header[place] for place in places)
                fault = "several splits" if marked else "no split"
                raise UserError(
                    f"{self.table.where(row)}: {titles} give {fault}. "
                    "Make just one of them true, or use one column split with train, val and test."
                )
            parts.append(meant.pop())
        return parts

    def _find_other_labels(self) -> None:
        """Label Studio's column, or one of 0 and 1 for each class, as Roboflow writes."""
        if {"annotation_id", "choice"} <= set(self.table.titles):
            self._places["label"] = place = self.table.titles.index("choice")
            self._used[place] = "label"
            return
        # Beside other columns, which may hold the label, these must leave no doubt.
        if len(free := self._free()) > 1 and self._true_or_false(free) == free:
            self._class_columns = free
        self._used |= dict.fromkeys(self._class_columns, "label")

    def labels(self) -> list[str]:
        if (place := self._places["label"]) is None:
            return self._one_hot_labels()
        labels = self.table.cells(place)
        # In fastai's and Kaggle's column `labels`, a space parts an image's several classes.
        spaced = self.table.titles[place] == "labels" and "label" not in self._named
        single = set(labels)
        for label in dict.fromkeys(labels):
            listed, words = (
                re.split(" *[|;] *", label),
                re.split("[|;, ]+" if spaced else "[|;,] *", label),
            )
            if (
                label.startswith(('{"', '["', "['"))
                or (len(listed) > 1 and single.intersection(listed))
                or (len(words) > 1 and single.issuperset(words))
            ):
                error = self._several_classes(labels.index(label), label)
                if spaced and " " in label:
                    raise UserError(f"{error} If it is one class, set 'columns={{label: labels}}'.")
                raise error
        return labels

    def _one_hot_labels(self) -> list[str]:
        labels = []
        for row, marked in enumerate(self._marked(self._class_columns)):
            classes = [self.table.header[place] for place in marked]
            if len(classes) > 1:
                raise self._several_classes(row, " and ".join(classes))
            labels.append(classes[0] if classes else UNLABELLED)
        return labels

    def _several_classes(self, row: int, classes: str) -> UserError:
        return UserError(
            f"{self.table.where(row)}: an image needs one class, but this has several: {classes}. "
            "Keep one, or remove the row."
        )

    def remark(self) -> str:
        roles: dict[str, list[str]] = {}
        for place, role in self._used.items():
            roles.setdefault(role, []).append(self.table.header[place])
        used = "; ".join(f"{role} from {some(titles)}" for role, titles in roles.items())
        remark = f"{self.table.source}: {used}."
        if unused := [self.table.header[place] for place in self._free()]:
            remark += f" Columns not used: {', '.join(unused)}."
            if "group" not in roles:
                remark += " 'columns={group: NAME}' keeps images with one value in one split."
        return remark
