"""Results of a real plan, with given values in place of training."""

from osrflow import files
from osrflow.plan.report_spec import plan_report
from osrflow.reporting.results import Results
from project import load_config, new_builder

CIFAR = {"train": 50_000, "val": 0, "test": 10_000}
# What reading each download notes. The means were measured on lossless copies.
DOWNLOADS = {
    "cifar10": {
        "classes": 10,
        "images": CIFAR,
        "channel_means": [0.49139967861519607, 0.48215840839460783, 0.44653091444546567],
    },
    "cifar100": {
        "classes": 100,
        "images": CIFAR,
        "channel_means": [0.5070751592371323, 0.486548873314951, 0.4409178433670343],
    },
    "tiny_imagenet": {
        "classes": 200,
        "images": {"train": 100_000, "val": 0, "test": 10_000},
        "channel_means": [0.4802369434455423, 0.4480670369274663, 0.39750364210899203],
    },
    "aircraft": {"classes": 70, "images": {"train": 3334, "val": 3333, "test": 3333}},
    "mini_imagenet": {"classes": 100, "images": {"train": 38_400, "val": 9600, "test": 12_000}},
}


def planned_settings(preset, **overrides):
    return plan_report(new_builder(load_config(preset, **overrides)))[0]


def planned_results(tmp_path, preset, values, copies=None, **overrides):
    return given_results(tmp_path, planned_settings(preset, **overrides), values, copies)


def given_results(tmp_path, settings, values, copies=None):
    """`copies` has the notes of the data sets that are local copies, by name."""
    copies = copies or {}
    for name in copies:
        settings["datasets"][name]["sha256"] = "that of a local copy"
    for cell in settings["cells"]:
        for setting, role in (("dataset", "split"), ("unknown_dataset", "features")):
            notes = (DOWNLOADS | copies).get(cell["settings"][setting])
            if notes and "folders" in cell:
                cell["folders"][role] = cell["settings"][setting]
                if not (path := tmp_path / cell["folders"][role] / files.DATA_NOTES).exists():
                    files.write_json(path, notes)
    results = Results(settings, tmp_path)
    give_values(results, values)
    return results


def give_values(results, values):
    """In place of the stored metrics, which a result reads once and keeps."""
    for cell in results.all:
        vars(cell).pop("values", None)
        if not cell.waits_for:
            vars(cell)["summary"] = {"values": values(cell), "parameters": 11_000_000}
