"""Folders and manifests as other tools write them: read rightly, or refused with the way out."""

import json
import re

import pytest

from osrflow.data.survey import counts, surveyed
from osrflow.errors import UserError
from pictures import write_files, write_zip
from project import load_config, new_builder

ANIMALS = ("ant", "bee", "cat", "dog")
ROWS = [(animal, number) for animal in ANIMALS for number in range(3)]


def images(*patterns):
    """Three of each animal for each pattern. Nothing here decodes them."""
    names = (
        pattern.format(animal=animal, n=number, id=f"{animal}{number}")
        for pattern in patterns
        for animal, number in ROWS
    )
    return {name: name for name in names}


def table(header, row):
    lines = (
        row.format(
            animal=animal,
            id=f"{animal}{number}",
            first=number == 0,
            one_hot=", ".join(str(int(other == animal)) for other in ANIMALS),
        )
        for animal, number in ROWS
    )
    return "\n".join([header, *lines])


def listed(source, **settings):
    with surveyed(source, {"reader": "images"} | settings) as (_, listing, _):
        return listing


def in_splits(*folders):
    return images(*(f"{folder}/{{animal}}/{{n}}.jpg" for folder in folders))


PLAIN = images("{animal}/{n}.jpg")
FLAT = images("{id}.jpg")
ONE_HOT = "filename, ant, bee, cat, dog"
LABEL_STUDIO = "annotation_id,annotator,choice,id,image,lead_time"

# For each export: its files, and every animal's training, validation and test images.
EXPORTS = {
    "camel case": (in_splits("TrainData", "ValData", "TestData"), [3, 3, 3]),
    "numbered": (in_splits("1_training_set", "2_holdout"), [3, 0, 3]),
    "one word": (in_splits("trainimages", "validimages"), [3, 3, 0]),
    "glued": (in_splits("animalstrain", "animalsval", "animalstest"), [3, 3, 3]),
    "Spanish": (in_splits("entrenamiento", "validacio\u0301n", "prueba"), [3, 3, 3]),
    "German": (in_splits("Trainingsdaten", "Testdaten"), [3, 0, 3]),
    "splits named by class": (
        images("{animal}/{animal}_train/{n}.jpg", "{animal}/{animal}_test/{n}.jpg"),
        [3, 0, 3],
    ),
    "Kaggle's doubled": (in_splits("seg_train/seg_train", "seg_test/seg_test"), [3, 0, 3]),
    "a folder named images": (in_splits("train/images", "val/images"), [3, 3, 0]),
    "splits in classes": (images("{animal}/train/{n}.jpg", "{animal}/test/{n}.jpg"), [3, 0, 3]),
    "WSL and Hugging Face": (
        PLAIN | images("{animal}/{n}.jpg:Zone.Identifier") | {"metadata.jsonl": "{}"},
        [3, 0, 0],
    ),
    "labels beside": (
        FLAT | {"labels.csv": table("filename,label", "{id}.jpg,{animal}")},
        [3, 0, 0],
    ),
    "Kaggle's competition": (
        images("train/{id}.jpg", "test/{id}.jpg")
        | {
            "train.csv": table("id,label", "{id},{animal}"),
            "test.csv": table("id", "{id}"),
            "sample_submission.csv": table("id,label", "{id},ant"),
        },
        [3, 0, 0],
    ),
    "Kaggle's folders with their list": (
        in_splits("train", "test")
        | {"all.csv": table("filepaths,labels,data set", "test/{animal}/0.jpg,{animal},test")},
        [3, 0, 3],
    ),
    "Roboflow's one-hot": (
        images("train/{id}.jpg", "valid/{id}.jpg")
        | dict.fromkeys(
            ["train/_classes.csv", "valid/_classes.csv"], table(ONE_HOT, "{id}.jpg, {one_hot}")
        ),
        [3, 3, 0],
    ),
    "one-hot with a note": (
        FLAT | {"l.csv": table(f"{ONE_HOT}, note", "{id}.jpg, {one_hot}, checked")},
        [3, 0, 0],
    ),
    "fastai": (
        FLAT | {"labels.csv": table("name,label,is_valid", "{id}.jpg,{animal},{first}")},
        [2, 1, 0],
    ),
    "Label Studio's uploads": (
        FLAT | {"p.csv": table(LABEL_STUDIO, "1,1,{animal},1,/data/upload/3/0a1b2c3d-{id}.jpg,2")},
        [3, 0, 0],
    ),
    "Label Studio's local files": (
        images("my pics/{id}.jpg")
        | {
            "p.csv": table(LABEL_STUDIO, "1,1,{animal},1,/data/local-files/?d=my%20pics/{id}.jpg,2")
        },
        [3, 0, 0],
    ),
    "paths of another machine": (
        images("all/{id}.jpg") | {"l.csv": table("path,label", "C:\\me\\all\\{id}.jpg,{animal}")},
        [3, 0, 0],
    ),
}


@pytest.mark.parametrize("write", [write_files, write_zip])
@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_its_classes_and_splits(tmp_path, export, write):
    members, parts = EXPORTS[export]
    listing = listed(write(tmp_path / "p", {f"top/{name}": c for name, c in members.items()}))
    assert counts(listing) == dict.fromkeys(ANIMALS, parts)
    assert all(entry.label in entry.name for entry in listing.entries)


@pytest.mark.parametrize(
    "classes", [("freight_train", "passenger_train", "steam_train"), ("test_tube", "beaker", "jar")]
)
def test_classes_named_like_splits_stay_classes(tmp_path, classes):
    members = images(*(f"{name}/{{animal}}/{{n}}.jpg" for name in classes))
    assert counts(listed(write_files(tmp_path, members))) == {name: [12, 0, 0] for name in classes}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (
            images("Training/{id}.jpg", "Testing/{id}.jpg"),
            "Testing, Training hold no class folders",
        ),
        (images("train/images/{id}.jpg", "valid/images/{id}.jpg"), "hold no class folders"),
        (in_splits("train", "rest", "extra"), "train and extra, rest may be splits or classes"),
        (in_splits("fold1", "fold2", "fold3"), "may be parts of the set or classes"),
        (in_splits("A", "B", "C") | images("A/{animal}/x{n}.jpg"), "may be parts of the set"),
        (images("{animal}_train/{n}.jpg", "{animal}_test/{n}.jpg"), "hold no class folders"),
        (PLAIN | {"l.csv": "path,label\nant/0.jpg,bee\nbee/0.jpg,ant"}, "gives other classes"),
        ({"train.zip": "", "train.csv": ""}, "Extract train.zip"),
        (PLAIN | images("unlabeled/{id}.jpg"), "exclude=unlabeled"),
        (
            PLAIN | {"l.csv": table("path,label,is_valid", "{animal}/0.jpg,{animal},True")},
            "l.csv gives other classes, splits or groups than the folders",
        ),
        (
            FLAT | dict.fromkeys(["a.csv", "b.csv"], table("path,label", "{id}.jpg,{animal}")),
            "several manifests: a.csv, b.csv",
        ),
        (
            images("a/{id}.jpg", "a/{id}.png") | {"l.csv": table("id,label", "{id},{animal}")},
            "'ant0' may be a/ant0.jpg, a/ant0.png",
        ),
        (
            in_splits("train")
            | images("test/{id}.jpg")
            | {"test.csv": table("path,label", "test/{id}.jpg,{animal}"), "names.csv": ""},
            "no training images are listed in test.csv",
        ),
    ],
)
def test_an_ambiguous_folder_is_refused_with_its_cause(tmp_path, members, message):
    with pytest.raises(UserError, match=message):
        listed(write_files(tmp_path, members))


@pytest.mark.parametrize(
    "extra",
    [images("pred/pred/{id}.jpg"), in_splits("again/train", "again/test"), {"cover.jpg": "x"}],
)
def test_the_exclude_that_a_refusal_offers_works(tmp_path, extra):
    folder = write_files(tmp_path, in_splits("train", "test") | extra)
    with pytest.raises(UserError, match="exclude: ") as error:
        listed(folder)
    offered = json.loads(str(error.value).rpartition("exclude: ")[2])
    assert counts(listed(folder, exclude=offered)) == {name: [3, 0, 3] for name in ANIMALS}


def test_a_missing_training_image_is_not_replaced_by_the_test_image_of_its_name(tmp_path):
    folder = write_files(tmp_path, EXPORTS["Kaggle's competition"][0])
    (folder / "train/ant0.jpg").unlink()
    assert not any(entry.name.startswith("test/") for entry in listed(folder).entries)


def test_minus_one_is_unknown_and_007_is_not_7(tmp_path):
    rows = "path,label\nant0.jpg,-1\nant1.jpg,007\nant2.jpg,7\n"
    listing = listed(write_files(tmp_path, FLAT | {"l.csv": rows}) / "l.csv")
    assert listing.classes == ["007", "7", "unknown"]


def test_the_setting_columns_names_a_manifests_columns(tmp_path):
    rows = table("Photo,label,Kind,Patient,set", "{id}.jpg,x,{animal},{first},A")
    columns = {"path": "Photo", "label": "kind", "group": "Patient", "split": None}
    listing = listed(write_files(tmp_path, FLAT | {"l.csv": rows}), columns=columns)
    assert counts(listing) == {name: [3, 0, 0] for name in ANIMALS}
    assert {entry.group for entry in listing.entries} == {"True", "False"}
    assert "Columns not used: label, set." in listing.remarks[0]


def test_a_spreadsheet_is_to_be_saved_as_csv(tmp_path):
    with pytest.raises(UserError, match="Save it as CSV"):
        listed(write_zip(tmp_path / "labels.xlsx", {"xl/workbook.xml": ""}))


def summary(tmp_path, members, **settings):
    config = load_config("own", images=str(write_files(tmp_path / "set", members)), **settings)
    datasets = new_builder(config, tmp_path / "cache").datasets
    datasets.job("own")
    return datasets.summaries()[0]


@pytest.mark.parametrize(
    ("entry", "dogs"),
    [
        ("dog", None),
        ("./train/dog/0.jpg", 5),
        ("test\\dog\\", 3),
        ("set/test/dog", 3),
        ("{}/set/test/dog", 3),
    ],
)
def test_exclude_takes_a_class_or_a_path_however_written(tmp_path, monkeypatch, entry, dogs):
    monkeypatch.chdir(tmp_path)
    said = summary(tmp_path, in_splits("train", "test"), exclude=[entry.format(tmp_path)])
    assert re.search(r"cat \(6\)(?:, dog \((\d)\))?\.", said)[1] == (dogs and str(dogs))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exclude": ["dog", "dgo"]}, "exclude: nothing matches 'dgo'"),
        ({"exclude": ["*.gif"]}, "exclude: nothing matches"),
        ({"columns": {"label": "kind"}}, "columns: .* has no manifest"),
    ],
)
def test_a_setting_that_changes_nothing_is_refused(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        summary(tmp_path, PLAIN, **settings)


def test_the_summary_says_what_was_understood_and_passed_over(tmp_path):
    (tmp_path / "set/train/eel").mkdir(parents=True)
    members = in_splits("train", "valid") | {"unknown/x.jpg": "x", "notes.txt": "", ".git/a": ""}
    assert summary(tmp_path, members, exclude=["valid/dog"]).split("\n  ") == [
        f"images: {tmp_path}/set has 22 images, read as class folders.",
        "4 classes: ant (6), bee (6), cat (6), dog (3).",
        "Your splits: 12 training, 9 validation. For dog, the validation images are drawn from the "
        "training images. The test images are drawn from the training images.",
        "Never trained on: unknown (1).",
        "Left out by exclude: valid/dog.",
        "The splits are the folders train, valid.",
        "Passed over, as folders without images: train/eel.",
        "Passed over, as files that are no images: notes.txt.",
        "Passed over, as hidden and system files: .git.",
    ]
