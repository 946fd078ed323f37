"""Which of a manifest's columns give each image's path, label, split and group."""

import re
from collections.abc import Mapping

from osrflow.data.layouts.class_names import UNLABELLED
from osrflow.data.layouts.listing import Part, some
from osrflow.data.layouts.split_names import plain_part
from osrflow.data.tables import Table, read_table, title_of
from osrflow.errors import UserError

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
_ANSWERS = {
    **dict.fromkeys(("true", "yes", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "0", "0.0", ""), False),
}


class NoManifest(UserError):
    """The table does not label these images at all, as opposed to having a faulty row."""


class Columns:
    """Reads a manifest's cells by their role, and knows which columns have had none."""

    def __init__(self, content: bytes, source: str, named: Named) -> None:
        self._named = named
        paths, labels = (set().union(*self._titles(role)) for role in ("path", "label"))
        self.table: Table = read_table(
            content,
            source,
            [
                lambda titles: bool(titles & paths and titles & labels),
                lambda titles: bool(titles & paths) and len(titles - {""}) > 1,
            ],
        )
        self._used: dict[int, str] = {}  # each column's role, by its place
        self._places = {role: self._find(role) for role in _TITLES}
        if self._places["path"] is None:
            raise self._lacking("path")

    def _titles(self, role: str) -> tuple[tuple[str, ...], ...]:
        if role in self._named:
            title = self._named[role]
            return ((title_of(title),),) if title else ()
        claimed = {title_of(title) for title in self._named.values() if title}
        return tuple(tuple(t for t in rank if t not in claimed) for rank in _TITLES[role])

    def _find(self, role: str) -> int | None:
        for rank in self._titles(role):
            places = [place for place, title in enumerate(self.table.titles) if title in rank]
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
            raise self._lacking(role)
        return None

    def _lacking(self, role: str) -> UserError:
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

    def parts(self) -> list[Part] | None:
        """None, if no column gives them."""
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
        columns = [self._parts_in(place) for place in places]
        return list(map(max, zip(*columns, strict=True))) if columns else None

    def _holds_split_names(self, place: int) -> bool:
        values = set(self.table.cells(place)) - {""}
        return len(values) > 1 and all(plain_part(value) is not None for value in values)

    def _parts_in(self, place: int) -> list[Part]:
        cells = self.table.cells(place)
        meanings: dict[str, Part | None] = {}
        flag = _FLAGS.get(self.table.titles[place])
        if flag and flag[0] == Part.TRAIN and len(set(self.table.titles) & _FLAGS.keys()) > 1:
            return [Part.TRAIN] * len(cells)  # the other flags say where the rest belongs
        parts = []
        for row, cell in enumerate(cells):
            if cell not in meanings and flag:
                answer = _ANSWERS.get(cell.lower())
                meanings[cell] = None if answer is None else flag[0] if answer else flag[1]
            elif cell not in meanings:
                meanings[cell] = plain_part(cell) if cell else Part.TRAIN
            if (part := meanings[cell]) is None:
                expected = "true or false" if flag else "train, val or test"
                raise UserError(
                    f"{self.table.where(row)}: the {self.table.header[place]} must be {expected}, "
                    f"not '{cell}'. If this column is no split, set 'columns={{split: null}}'."
                )
            parts.append(part)
        return parts

    def labels(self) -> list[str]:
        """Call it after `parts`, since all the columns that are left may be classes."""
        if self._places["label"] is None and {"annotation_id", "choice"} <= set(self.table.titles):
            self._places["label"] = place = self.table.titles.index("choice")  # Label Studio's
            self._used[place] = "label"
        if (found := self._places["label"]) is None:
            return self._one_hot_labels()
        labels = self.table.cells(found)
        # In fastai's and Kaggle's column `labels`, a space parts an image's several classes.
        separators = "[|;, ]+" if self.table.titles[found] == "labels" else "[|;,] *"
        single = set(labels)
        for row, label in enumerate(labels):
            pieces = re.split(separators, label)
            if label.startswith(('{"', '["', "['")) or (len(pieces) > 1 and single >= {*pieces}):
                raise self._several_classes(row, label)
        return labels

    def _one_hot_labels(self) -> list[str]:
        """A column of 0 and 1 for each class, as Roboflow writes."""
        free = self._free()
        places = [
            place for place in free if {*map(str.lower, self.table.cells(place))} <= _ANSWERS.keys()
        ]
        marked = [
            [self.table.header[place] for place in places if _ANSWERS[cells[place].lower()]]
            for cells in self.table.rows
        ]
        # Beside other columns, which may hold the label, these must leave no doubt.
        if len(places) < 2 or (places != free and set(map(len, marked)) != {1}):
            raise self._lacking("label")
        self._used |= dict.fromkeys(places, "label")
        for row, classes in enumerate(marked):
            if len(classes) > 1:
                raise self._several_classes(row, " and ".join(classes))
        return [classes[0] if classes else UNLABELLED for classes in marked]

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
