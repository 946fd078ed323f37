"""miniImageNet: Gidaris' or Ren's pickles, Ravi's CSVs with images, or class folders."""

import re
from collections.abc import Iterable
from pathlib import Path

from osrflow.data.layouts.listing import Entry, Listing, Part, in_fixed_order, may_be_image, some
from osrflow.data.tables import table_with
from osrflow.data.tree import Tree, base_name
from osrflow.errors import UserError
from osrflow.files import Settings

# The split of Ravi and Larochelle 2017. The other 64 classes are the base classes.
VAL_CLASSES = (
    *("n01855672", "n02091244", "n02114548", "n02138441"),
    *("n02174001", "n02950826", "n02971356", "n02981792"),
    *("n03075370", "n03417042", "n03535780", "n03584254"),
    *("n03770439", "n03773504", "n03980874", "n09256479"),
)
TEST_CLASSES = (
    *("n01930112", "n01981276", "n02099601", "n02110063"),
    *("n02110341", "n02116738", "n02129165", "n02219486"),
    *("n02443484", "n02871525", "n03127925", "n03146219"),
    *("n03272010", "n03544143", "n03775546", "n04146614"),
    *("n04149813", "n04418357", "n04522168", "n07613480"),
)

_GIDARIS = ("train_phase_train", "train_phase_val", "train_phase_test", "val", "test")
_PICKLES = {
    "Gidaris'": [rf"miniImageNet_category_split_{part}\.pickle" for part in _GIDARIS],
    "Ren's": [rf"mini-imagenet-cache-{part}\.pkl" for part in ("train", "val(idation)?", "test")],
}
_CSVS = ("train.csv", "val.csv", "test.csv")


def class_order(found: Iterable[str]) -> list[str]:
    """Base, validation and test classes, so that each kind has fixed positions."""
    base = sorted(set(found).difference(VAL_CLASSES, TEST_CLASSES))
    if len(base) != 64 or len(set(found)) != 100:
        raise UserError("it does not hold the 100 classes of Ravi and Larochelle's miniImageNet.")
    return [*base, *VAL_CLASSES, *TEST_CLASSES]


def part_of(label: str, name: str) -> Part:
    """Only Gidaris' version has more images of the base classes, to validate and test on."""
    if label in TEST_CLASSES or re.search(r"train_(phase_)?test", name):
        return Part.TEST
    if label in VAL_CLASSES or re.search(r"train_(phase_)?val", name):
        return Part.VAL
    return Part.TRAIN


def find(tree: Tree, source: Path, settings: Settings) -> Listing:
    names = sorted(tree.names(), key=lambda name: (name.count("/"), name))
    others = [name for name in names if name.endswith((".pickle", ".pkl", ".csv"))]
    for version, patterns in _PICKLES.items():
        found = {
            p: next((n for n in others if re.fullmatch(p, base_name(n))), "") for p in patterns
        }
        if all(found.values()):
            return Listing(version, bundles=list(found.values()))
        if any(found.values()):
            missing = [re.sub(r"\\|\(.*\?", "", p) for p, name in found.items() if not name]
            raise UserError(f"{version} miniImageNet lacks {', '.join(missing)}.")
    images = list(filter(may_be_image, names))
    if set(_CSVS) <= set(map(base_name, others)):
        version, labelled = "Ravi's", _by_csvs(tree, images)
    else:
        folders = ((name, re.search(r"(?:^|/)(n\d{8})/", name)) for name in images)
        version, labelled = "class folders", [(name, match[1]) for name, match in folders if match]
    if not labelled:
        raise UserError("it holds no pickles of miniImageNet, no train.csv and no class folders.")
    entries = [Entry(name, label, part_of(label, name)) for name, label in labelled]
    listing = in_fixed_order(version, entries, settings["classes"])
    listing.classes = class_order(listing.classes)
    return listing


def _by_csvs(tree: Tree, images: list[str]) -> list[tuple[str, str]]:
    places = {base_name(name): name for name in images}
    labels: dict[str, str] = {}
    for name in _CSVS:
        table = table_with(("filename", "label"), tree.read(str(tree.find(name))), name)
        labels.update(zip(table.column("filename"), table.column("label"), strict=True))
    if missing := labels.keys() - places.keys():
        raise UserError(f"it lacks the images {some(missing)}.")
    return [(places[name], label) for name, label in labels.items()]
