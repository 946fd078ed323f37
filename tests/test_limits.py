"""Files that have no end or are too large are refused unread, and a damaged cache is no harm."""

import os
import time

import pytest

from osrflow.errors import UserError
from osrflow.plan.sources import describe_local
from pictures import class_folders, read, write_files

IMAGES = class_folders({"a": 3, "b": 3})


def sparse(path):
    with path.open("wb") as file:
        file.truncate(40 * 10**9)


@pytest.mark.parametrize(
    ("make", "cause"), [(sparse, "larger than 500 MB"), (os.mkfifo, "not a regular file")]
)
@pytest.mark.parametrize(
    ("reader", "source", "name"),
    [
        ("images", "", "a/9.tif"),
        ("images", "list.csv", "a/9.tif"),
        ("images", "other.csv", "other.csv"),
        ("videos", "frames.csv", "a/9.tif"),
        ("videos", "other.csv", "other.csv"),
    ],
)
def test_an_endless_file_is_refused_at_once(tmp_path, make, cause, reader, source, name):
    tables = {
        "list.csv": "path,label\na/0.png,a\na/9.tif,a",
        "frames.csv": "video,first,last\na,1,2",
    }
    folder = write_files(tmp_path / "p", IMAGES | (tables if source else {}))
    make(folder / name)
    started = time.process_time()
    with pytest.raises(UserError, match=f"{cause}|neither a folder nor a regular file") as error:
        describe_local(folder / source, {"reader": reader}, "path", tmp_path)
        read(reader, folder / source, side=24, copies="exact")
    assert name in str(error.value) and time.process_time() - started < 5


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:99],
        lambda text: "[]",
        lambda text: text.replace("a", "b"),
    ],
)
def test_damaged_checksums_are_computed_again(tmp_path, damage):
    arguments = write_files(tmp_path / "p", IMAGES), {"reader": "images"}, "images", tmp_path
    described = describe_local(*arguments)
    (stored,) = tmp_path.glob("checksums/*")
    stored.write_text(damage(stored.read_text()))
    assert describe_local(*arguments) == described
