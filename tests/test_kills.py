"""Twenty SIGKILLs at random moments, over the methods of both papers."""

import random
import shutil
import subprocess
import sys
import time

import pytest

from osrflow import files
from project import ROOT
from runs import run_job, split_for

pytestmark = pytest.mark.slow

KILLS_A_METHOD = 2
GENERATIVE = {
    "generator_epochs": 2,
    "fine_tuning_epochs": 12,
    "generated_images": 100,
    "search_steps": 3,
}
METHODS = [
    ("digits", "cm_l2_ls", "digits_6_4", {"epochs": 16}),
    ("digits", "mu", "digits_6_4", {"epochs": 16, "optimizer": "adam", "learning_rate": 1e-3}),
    ("digits", "peeler", "digits_resnet", {"steps": 200}),
    ("digits", "softmax", "digits_convnet", {"steps": 400}),
    ("digits", "confidence", "digits_convnet", {"steps": 120}),
    ("digits", "generator", "digits_convnet", {"generator_epochs": 12}),
    ("digits", "counterfactual", "digits_convnet", GENERATIVE),
    ("digits", "g_openmax", "digits_convnet", GENERATIVE),
    ("digit_pairs", "peeler", "pairs_5w1s", {"steps": 160}),
    ("digit_pairs", "peeler", "pairs_5w1s", {"steps": 80, "protocol": "released", "width": 4}),
]


@pytest.mark.parametrize(("data", "variant", "benchmark", "settings"), METHODS)
def test_a_killed_run_ends_bit_identical(request, tmp_path, data, variant, benchmark, settings):
    dataset, chance = request.getfixturevalue(data), random.Random(f"{variant} {settings}")
    if variant == "generator":
        job = run_job("counterfactual", benchmark, **settings).inputs["generator"]
    else:
        job = run_job(variant, benchmark, **settings)
    dataset.save(tmp_path / job.inputs["dataset"].folder)
    split_for(job, dataset).save(tmp_path / job.inputs["split"].folder)

    def start(job):
        files.write_json(spec := tmp_path / job.folder / files.SPEC, job.spec())
        command = [sys.executable, "-m", "osrflow.stages.train", spec, "--device=cpu"]
        command += [f"--results={tmp_path}", f"--cache={tmp_path}", "--checkpoint-minutes=0.001"]
        return subprocess.Popen(command, cwd=ROOT / "workflow_scripts")

    for run in (*job.inputs.values(), job):
        assert run.stage != "train" or start(run).wait() == 0
    folder = tmp_path / job.folder
    unbroken = (folder / files.MODEL).read_bytes()
    shutil.rmtree(folder)
    for _ in range(KILLS_A_METHOD):
        step, ahead = files.read_progress(folder).get("step", 0), chance.uniform(0.05, 0.3)
        with start(job) as process:
            while (now := files.read_progress(folder)).get("step", 0) <= step + ahead * now.get(
                "steps", 0
            ):
                assert process.poll() is None
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.07))  # into a step, or into the writing of a checkpoint
            process.kill()
        assert not (folder / files.MODEL).exists()
    assert start(job).wait() == 0
    assert (folder / files.MODEL).read_bytes() == unbroken
