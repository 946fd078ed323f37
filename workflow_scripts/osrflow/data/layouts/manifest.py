"""A CSV or TSV of paths and labels, and perhaps of splits and groups."""

from osrflow.data.layouts.class_names import class_name
from osrflow.data.layouts.exclusions import Exclusions
from osrflow.data.layouts.listing import Entry, Listing, Part, some
from osrflow.data.layouts.manifest_columns import Columns, Named, NoManifest
from osrflow.data.layouts.manifest_paths import Locator
from osrflow.data.layouts.split_names import plain_part
from osrflow.data.tree import Tree, composed
from osrflow.errors import UserError

VERSION = "a manifest"


def _parts_by_folder(entries: list[Entry]) -> list[Entry] | None:
    """If the images lie in folders such as train and test, each in one."""
    placed = []
    for entry in entries:
        folders = map(plain_part, reversed(entry.name.split("/")[:-1]))
        if (part := next((part for part in folders if part is not None), None)) is None:
            return None
        placed.append(entry._replace(part=part))
    return placed if {entry.part for entry in placed} > {Part.TRAIN} else None


def listing(
    tree: Tree, manifest: str, named: Named, excluded: Exclusions, part: Part = Part.TRAIN
) -> Listing:
    """`manifest` is a name in the tree. Its images are of `part`, unless a column gives theirs."""
    columns, locator = Columns(tree.read(manifest), manifest, named), Locator(tree)
    paths, groups = columns.cells("path"), columns.cells("group")
    if not paths:
        raise NoManifest(f"{manifest} lists no images.")
    given = columns.parts()
    parts = given or [part] * len(paths)
    found: dict[str, Entry] = {}
    for row, label in enumerate(columns.labels()):
        try:
            if not paths[row]:
                raise UserError("the path is empty.")
            name = locator.locate(paths[row], manifest, parts[row])
            if excluded.has_path(name):
                continue
            if not label:
                raise UserError("the label is empty. Fill it in, or remove the row.")
            entry = Entry(name, class_name(label), parts[row], composed(groups[row]))
            if found.setdefault(name, entry) != entry:
                raise UserError(
                    f"{paths[row]} is listed before with another label, split or group."
                )
        except UserError as error:
            raise UserError(f"{columns.table.where(row)}: {error}") from None
    missing = [name for name in found if not tree.is_file(name)]
    if found and len(missing) == len(found):
        raise NoManifest(
            f"none of the images in {manifest} is found, such as '{paths[0]}'. Put it in the "
            "folder that holds them, or name the column of paths with 'columns={path: NAME}'."
        )
    entries, remarks = list(found.values()), [columns.remark()]
    if missing:
        remarks.append(f"Listed in {manifest}, but not found: {some(missing)}.")
    if not given and "split" not in named and (placed := _parts_by_folder(entries)):
        entries = placed
        remarks.append(
            "The splits are the images' folders, unless you set 'columns={split: null}'."
        )
    if searched := locator.searched_for:
        name, written = next(iter(searched.items()))
        remarks.append(
            f"Images found by their names: {len(searched):,}, such as {name} for {written}."
        )
    return Listing(VERSION, entries, remarks=remarks)
