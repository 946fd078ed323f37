"""What a user gives changes the plan or is refused."""

import random
import time
from argparse import ArgumentParser
from contextlib import nullcontext
from copy import deepcopy
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from snakemake.cli import get_argument_parser, parse_config
from snakemake.utils import update_config

from osrflow import files
from osrflow.cli.run import snakemake_arguments
from osrflow.errors import UserError
from osrflow.plan.arguments import check_arguments
from osrflow.plan.builder import Builder
from osrflow.plan.code import Code
from osrflow.plan.config import check_files, validate
from osrflow.plan.delivery import final_delivery, first_delivery
from osrflow.plan.evaluations import headline_score
from osrflow.plan.given import Place, sources_of
from osrflow.plan.schema import SETTINGS
from osrflow.plan.unused import refuse_unused, refuse_unused_on_machine
from osrflow.reporting.studies import study_exhibits
from osrflow.stages.deliver import choose
from pictures import encoded, picture, write_files
from planned import planned_results
from project import ROOT

SHIPPED = yaml.safe_load((ROOT / "config.yaml").read_text())
code = cache(Code)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unused")
    for name, parts in {"flowers": ["."], "parted": ["train", "val", "test"]}.items():
        images = {
            f"{part}/class{label}/{number}.png": encoded(picture([place, label, number]))
            for place, part in enumerate(parts)
            for label in range(6)
            for number in range(3)
        }
        write_files(folder / name, images)
    return folder


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def plan(*words, preset=None, file=None, in_folder=None, shipped=SHIPPED, checked=True):
    """As a call with this config.yaml, --configfile and --config would."""
    of_preset = yaml.safe_load((ROOT / f"presets/{preset}.yaml").read_text()) if preset else {}
    layers = [
        (Place.WORKFLOW, shipped),
        (Place.FOLDER, in_folder or {}),
        (Place.FILE, of_preset),
        (Place.FILE, file or {}),
        (Place.COMMAND_LINE, parse_config(words)),
    ]
    raw = {}
    for _, layer in layers:
        update_config(raw, layer)
    config = validate(raw)
    storage = {key: Path(path) for key, path in config["storage"].items()}
    builder = Builder(config, Code(config["plugins"]) if config["plugins"] else code(), storage)
    if checked:
        refuse_unused(builder, sources_of(layers))
    return builder


def own(*words, **sources):
    return plan("images=flowers", "seeds=1", *words, preset="own", **sources)


OTHER_VALUES = yaml.safe_load("""
{task: few_shot, dataset: cifar100, unknown: 5, partitions: [[0, 1, 2, 4]], unknown_dataset: cifar10,
 validation: 0.3, test_share: 0.3, val_classes: 17, test_classes: 21, folds: 3, backbone: resnet34,
 width: 4, stem: pooled, pretrained: timm/resnet50.a1_in1k, backbone_rate: 0.5, method: g_openmax,
 epochs: 3, steps: 7, fewest_steps: 9, sampling: even, batch_size: 20, optimizer: adam,
 learning_rate: 0.3, momentum: 0.5, schedule: constant, milestones: [0.5], warm_up: 0.3,
 keep_epoch: best, flip: true, pad: 0.3, jitter: 0.3, weight_decay: 0.3, l2_constant: 5,
 decay_norm_scales: false, label_smoothing: 0.3, mixup: true, cutmix: true, mix_alpha: 2,
 gaussian: true, open_loss: 2, unseen_classes: 3, protocol: released, ways: 3, shots: 2, queries: 3,
 open_queries: 30, test_unseen_classes: 3, test_open_queries: 30, test_episodes: 7,
 generator_width: 4, generator_epochs: 2, generator_rate: 0.3, generated_images: 7, search_steps: 3,
 fine_tuning_epochs: 2, fine_tuning_rate: 0.3, confidence_beta: 2, confidence_rate: 0.3,
 score: max_logit, scores: [min_softmax], openmax_tail: 5, neighbours: 3, keep_known: 0.8,
 annotated: 2, keep_relevant: 0.8, prototype_distance: manhattan, overlap_distance: cosine,
 overlap_bins: 9}
""")
RECIPES = [
    ("digits_6_4", "base", {}),
    ("digits_6_4", "cm_l2", {"unknown": "auto"}),
    ("digits_convnet", "counterfactual", {}),
    ("digits_resnet", "g_openmax", {}),
    ("digits_resnet", "confidence", {}),
    ("digits_resnet", "peeler", {}),
    ("pairs_5w1s", "gaussian_openmax", {}),
    ("pairs_5w1s", "gaussian_counterfactual", {}),
    ("pairs_5w1s", "peeler", {"protocol": "released", "weight_decay": "auto"}),
    ("digit_videos", "peeler", {}),
    ("own", "base", {}),
]


def shown(builder):
    """Each cell's results, and the scores that its study's table shows."""
    results = []
    for cell in builder.cells:
        job = builder.metrics(cell)
        extra = set(cell.settings["scores"]) & set(job.settings.get("scores", ()))
        results.append((job.folder, headline_score(cell), extra))
    return results


@pytest.mark.parametrize(("benchmark", "variant", "context"), RECIPES)
def test_each_setting_changes_the_plan_or_is_refused(benchmark, variant, context):
    """And no setting that would change the plan is said to have no effect."""
    assert OTHER_VALUES.keys() == SETTINGS.keys()
    shipped = deepcopy(SHIPPED)
    shipped["datasets"]["own"]["path"] = "flowers"
    shipped["studies"] = {"s": {"benchmarks": benchmark, "variants": variant, "seeds": 1}}
    shipped["run"] = "s"
    sources = {"shipped": shipped, "in_folder": {"benchmarks": {benchmark: context}}}
    before = plan(**sources)
    places = [
        "defaults={%s}",
        f"benchmarks={{{benchmark}: {{%s}}}}",
        "studies={s: {settings: {%s}}}",
        f"variants={{{variant}: {{%s}}}}",
    ]
    draw = random.Random(f"{benchmark} {variant}")
    for setting, value in OTHER_VALUES.items():
        if SETTINGS[setting](value, setting) == before.cells[0].settings[setting]:
            continue
        word = draw.choice(places) % f"{setting}: {value}"
        try:
            changes = shown(plan(word, **sources, checked=False)) != shown(before)
        except UserError:
            continue  # it conflicts with another setting
        if changes:
            plan(word, **sources)
        else:
            with pytest.raises(UserError, match=rf"\.{setting}: no effect"):
                plan(word, **sources)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["defaults={epochs: 3}"], "defaults.epochs: no effect: benchmarks.digits_test.epochs takes its place"),
        (["variants={base: {mix_alpha: 2}}"], "variants.base.mix_alpha: no effect: it needs mixup or cutmix"),
        (["benchmarks={ci_10: {epochs: 3}}"], "at the scale test, do not use ci_10"),
        (["variants={peeler: {open_loss: 1}}"], "do not use peeler"),
        (["studies={adam: {seeds: 2}}"], "run does not list adam"),
        (["studies={stacked: {seeds: {default: 2}}}"], "takes the list under test"),
        (["seeds=1", "studies={stacked: {seeds: 2}}"], "the seeds at the top"),
        (["seeds=1", "studies={stacked: {benchmarks: [{name: digits_test, seeds: 2}]}}"], "the seeds at the top"),
        (["studies={stacked: {baseline: cm_l2}}"], "does not compare other variants with cm_l2"),
        (["studies={stacked: {benchmarks: [{name: digits_test, without: mu}]}}"], "without names mu, which is not among"),
        (["datasets={cifar10: {path: here}}"], "datasets.cifar10.path: no effect"),
        (["datasets={cifar10: {path: here}, digits: {urls: here}}"], "digits is not downloaded"),
        (["datasets={mini_imagenet: {urls: here}}"], "Give both, or neither"),
        (["run=regularizers", "scale=quick", "datasets={cifar10: {files: [{urls: a, md5: %s}]}}" % ("a" * 32)], "urls takes its place"),
        ([f"plugins={ROOT}/examples/cutout.py"], "do not use the regularizer cutout"),
        (["retrain=RUN", "only_finished=true"], "retrain: no effect: only_finished trains nothing"),
        (["device=cpu", "cuda_graphs=true"], "cuda_graphs: no effect: device is cpu"),
        (["images=flowers", "name=flowers"], "images: no study in run reads them"),
        (["run=adam", "studies={adam: {sweep: {momentum: [0, 0.9]}}}"], "studies.adam.sweep.momentum: no effect on digits_test: it needs optimizer: sgd"),
        (["run=depth", "studies={depth: {sweep: {optimizer: [sgd, adam], momentum: [0, 0.9]}}}"], "momentum=0.9, optimizer=adam' plan the very same jobs"),
        (["run=l2_search", "studies={l2_search: {variants: [base, l2]}}"], "base and l2 plan the very same jobs"),
        (["studies={stacked: {variants: [base, softmax]}}"], "base and softmax plan the very same jobs"),
        (["studies={stacked: {benchmarks: [digits_test, digits_6_4], settings: {epochs: 1}}}"], "digits_test and digits_6_4 plan the very same jobs"),
        (["benchmarks={digits_test: {published: CI 6+4}}"], "Did you mean 'CI 6-4'?"),
    ],
)  # fmt: skip
def test_what_this_call_would_ignore_is_refused(words, message):
    with pytest.raises(UserError) as caught:
        plan(*words, preset="test")
    assert message in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["backbone=resnet50"], "^backbone: no effect: the weights timm/resnet18.a1_in1k are not a resnet50's"),
        (["momentum=0.5"], "^momentum: no effect: it needs optimizer: sgd"),
        (["steps=5", "epochs=5"], "^epochs: no effect: steps sets the length"),
        (["epochs=5", "benchmarks={own: {epochs: 9}}"], "^benchmarks.own.epochs: no effect: epochs takes its place"),
        (["unknown_images=parted", "unknown_dataset=cifar100"], "Give one of them"),
        (["unknown_images=parted", "studies={own: {settings: {unknown_dataset: cifar100}}}"], "^unknown_images: no study"),
        (["dataset=cifar10"], "^images: no study"),
        (["datasets={own: {path: parted}}"], "images takes its place"),
        (["images=parted", "validation=0.3"], "every class has validation images of its own"),
        (["images=parted", "test_share=0.3"], "every class has test images of its own"),
        (["side=32", "datasets={own: {side: 64}}"], "^datasets.own.side: no effect: side takes its place"),
        (["side=8"], "^side: expected a whole number of at least 16"),
    ],
)  # fmt: skip
def test_what_own_would_ignore_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        own(*words)


def test_a_file_is_refused_only_for_what_no_study_uses():
    for_others = {
        "benchmarks": {"ci_10": {"epochs": 3}, "digits_6_4": {"confidence_beta": 2, "epochs": 3}},
        "datasets": {"cifar10": {"path": "elsewhere"}},
    }
    plan(preset="test", file=for_others, in_folder={"defaults": {"epochs": 200}})
    with pytest.raises(UserError, match=r"defaults\.epochs: no effect"):
        plan(preset="test", file={"defaults": {"epochs": 200}})
    edited = deepcopy(SHIPPED)
    edited["benchmarks"]["own"]["momentum"] = 0.5
    part = {"benchmarks": edited["benchmarks"]}
    for source in ({"file": part}, {"in_folder": edited}, {"shipped": edited}):
        with pytest.raises(UserError, match=r"benchmarks\.own\.momentum: no effect"):
            own(**source)


def test_the_lines_that_came_with_the_config_are_not_held_against_an_edit():
    edited = deepcopy(SHIPPED)
    edited["variants"]["l2"]["weight_decay"] = 5e-4  # which leaves the digits' l2_constant idle
    edited["datasets"]["own"]["path"] = "parted"  # and this, the share for validation
    assert plan(shipped=edited).cells
    assert plan("run=own", "scale=own", shipped=edited).cells
    assert own("images=parted", in_folder={"benchmarks": {"own": {"validation": 0.3}}}).cells


def test_a_file_that_adds_a_study_must_run_it():
    file = {"studies": {"mine": {"benchmarks": "digits_test", "variants": "base"}}}
    with pytest.raises(UserError, match=r"studies\.mine: no effect: run does not list mine"):
        plan(preset="test", file=file)
    assert plan("run=adam", preset="test", file=file).cells
    assert plan(preset="test", in_folder=file).cells


def test_the_command_line_may_switch_off_what_a_file_set():
    assert own("steps=5").cells[0].settings["steps"] == 5
    file = {"benchmarks": {"own": {"optimizer": "sgd", "momentum": 0.5, "mix_alpha": 2}}}
    own("optimizer=adam", "studies={own: {variants: base}}", file=file)


@pytest.mark.parametrize("preset", [None, "test", "quick", "paper"])
def test_the_presets_are_accepted_also_over_a_copy_of_the_config(preset):
    assert plan(preset=preset, in_folder=SHIPPED).cells


def test_the_manuals_examples_are_accepted():
    blocks = (ROOT / "docs/configuration.md").read_text().split("```yaml\n")[1:]
    own_study, generative = (yaml.safe_load(block.partition("```")[0]) for block in blocks)
    assert len(plan(file=own_study).cells) == 8
    assert plan(preset="quick", file=generative).cells
    assert plan("run=regularizers", "seeds=1", "variants={ls: {label_smoothing: 0.2}}").cells
    assert own("side=224", "pretrained=timm/resnet50.a1_in1k", "flip=false").cells
    assert own("pretrained=null", "width=8", "studies={own: {variants: [base, l2]}}").cells


def test_a_plugins_setting_needs_its_plugin():
    word, file = "variants={ls: {cutout_side: 0.2}}", {"plugins": [f"{ROOT}/examples/cutout.py"]}
    with pytest.raises(UserError, match="it needs cutout: true"):
        plan(word, preset="test", file=file)
    assert plan(word, "defaults={cutout: true}", preset="test", file=file).cells


@pytest.mark.parametrize(
    ("key", "on_cluster", "gpus", "refused"),
    [
        ("max_runtime", False, 1, True),
        ("cluster", False, 1, True),
        ("cluster", True, 0, False),
        ("cuda_graphs", False, 0, True),
        ("cuda_graphs", False, 1, False),
    ],
)
def test_a_setting_for_another_machine_is_refused(key, on_cluster, gpus, refused):
    call = SimpleNamespace(on_cluster=on_cluster, local_gpus=gpus, on_command_line=key.__eq__)
    with pytest.raises(UserError, match=f"{key}: no effect") if refused else nullcontext():
        refuse_unused_on_machine({"cuda_graphs": True}, call)


def test_a_sweeps_curve_shows_what_the_setting_moves(tmp_path):
    def values(cell):
        knn = cell.settings["neighbours"] / 10
        return [["test", "prototype", "auroc", 0.5], ["test", "knn", "auroc", knn]]

    study = {"benchmarks": "digits_test", "variants": "base", "sweep": {"neighbours": [2, 7]}}
    results = planned_results(tmp_path, "test", values, run="s", studies={"s": study})
    table, curve = study_exhibits(results)
    assert [row[-1].mean for row in table.table.rows] == pytest.approx([0.2, 0.7])
    assert list(curve.figure.axes[0].lines[0].get_ydata()) == pytest.approx([0.2, 0.7])


def test_epochs_replace_the_steps_of_the_benchmark_that_it_is_like():
    file = {
        "run": "s",
        "benchmarks": {"brief": {"like": "digits_resnet", "epochs": 2}},
        "studies": {"s": {"benchmarks": "brief", "variants": "base", "seeds": 1}},
    }
    builder = plan(file=file)
    settings = builder.run(builder.cells[0]).settings
    assert (settings["epochs"], settings.get("steps")) == (2, None)


def test_overlapping_sweeps_count_no_seed_twice():
    sweep = "sweep: [{width: [4, 8]}, {width: [8, 16]}]"
    builder = plan("run=depth", f"studies={{depth: {{{sweep}}}}}", preset="test")
    assert [cell.swept["width"] for cell in builder.cells] == [4, 8, 16]


@pytest.mark.parametrize(("score", "first", "final"), [("knn",) * 3, ("auto", "cosine", "vim")])
def test_the_score_that_was_given_is_delivered(tmp_path, score, first, final):
    builder = own(f"score={score}")
    settings = final_delivery(builder).settings
    for candidate in settings["candidates"]:
        values = [
            ["val", name, "balanced_oscr", 0.9 if name == "vim" else 0.5]
            for name in candidate["scores"]
        ]
        files.write_json(tmp_path / candidate["metrics"][0] / files.METRICS, {"values": values})
    assert choose(first_delivery(builder).settings, tmp_path)[1] == first
    assert choose(settings, tmp_path)[1] == final


def test_too_many_seeds_are_refused_at_once():
    started = time.process_time()
    with pytest.raises(UserError, match="seeds: expected at most 1,000 entries, but got 100,000"):
        plan(file={"seeds": list(range(100_000))})
    assert time.process_time() - started < 2


def test_osrflow_run_keeps_every_repeated_flag():
    words = "plan --config seeds=1 --preset test -R train --configfile a -C name=x -n"
    words += " --configfile b --forcerun split --config=run=adam -j 1"
    arguments = snakemake_arguments(ArgumentParser(allow_abbrev=False), words.split())
    check_arguments(arguments)
    read = get_argument_parser().parse_args(arguments)
    assert read.config == ["seeds=1", "name=x", "run=adam"]
    assert [path.name for path in read.configfile] == ["test.yaml", "a", "b"]
    assert set(read.forcerun) == {"train", "split"} and list(read.targets) == ["plan"]
    assert (read.jobs, read.cores, read.dryrun) == (1, None, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--config seeds=1 -C name=x", "--config is given twice"),
        ("--configfile a --configfile=b", "--configfile is given twice"),
        ("--config name=2024_01", "reads 2024_01 as the number 202401"),
        ("--config unknown=007", "reads 007 as the number 7"),
    ],
)
def test_what_snakemake_would_drop_or_change_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        check_arguments(words.split())


@pytest.mark.parametrize("line", ["name: 1.10", "name: 2024_01", "exclude: [cat, no]"])
def test_a_name_that_yaml_would_change_is_refused(tmp_path, line):
    (path := tmp_path / "config.yaml").write_text(f"steps: 10_000\n{line}")
    with pytest.raises(UserError, match=r"line 2: YAML reads .* Put it in quotes"):
        check_files([path])
