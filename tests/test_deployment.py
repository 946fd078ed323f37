"""The ways that users install and run the workflow: pip, conda and a real SLURM."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from project import PACKAGE, ROOT, Project, call, wait_for

pytestmark = pytest.mark.deployment

CLUSTER = ROOT / "tests/slurm-cluster.sh"
SMOOTHED = "train_wildcards_digits-resnet18w8-softmax-sgd-ls-"
STUDY = """\
name: test
scale: test
run: [mine]
studies: {mine: {benchmarks: digits_test, variants: [base, ls], seeds: 1}}
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_builds_a_report_in_an_empty_folder(source, tmp_path):
    clone = Project.checkout(tmp_path / "clone").folder
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    if source == "wheel":
        call([sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, clone], tmp_path)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            call([*git, *arguments], clone)
        package = f"git+file://{clone}"
    call([sys.executable, "-m", "venv", "venv"], tmp_path)
    call([tmp_path / "venv/bin/pip", "install", "--no-deps", package], tmp_path)
    shutil.rmtree(clone)
    # The 6 GB of dependencies come from the environment of the tests.
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (empty := tmp_path / "empty").mkdir()
    output = call(
        [
            tmp_path / "venv/bin/osrflow",
            "run",
            "--preset",
            "test",
            "--config",
            "run=depth",
            "studies={depth: {sweep: {backbone: [resnet18]}}}",
        ],
        empty,
    )
    assert str(site / "osrflow/workflow/Snakefile") in output
    assert "AUROC" in Project(empty).page()


@pytest.fixture(scope="module")
def snakemake(tmp_path_factory):
    """The command from an environment with only Snakemake and conda, its jobs' environment built."""
    folder = Path(os.environ.get("OSRFLOW_TEST_ENVS") or tmp_path_factory.mktemp("conda"))
    if not (folder / "driver").exists():
        call(
            ["conda", "env", "create", "-p", folder / "driver", "-f", ROOT / "envs/driver.yaml"],
            ROOT,
        )
    call([folder / "driver/bin/python", "-c", "import torch"], ROOT, succeeds=False)
    command = [
        "env",
        f"PATH={folder / 'driver/bin'}:/usr/bin:/bin",
        "snakemake",
        f"--conda-prefix={folder / 'jobs'}",
    ]
    project = Project.checkout(tmp_path_factory.mktemp("environment"))
    call([*command, "--cores=1", "--use-conda", "--conda-create-envs-only"], project.folder)
    return command


@pytest.fixture
def project(tmp_path):
    project = Project.checkout(tmp_path / "project")
    (project.folder / "presets/test.yaml").write_text(STUDY)
    return project


def test_use_conda_needs_only_snakemake_and_conda(snakemake, project):
    command = [*snakemake, "--cores", "all", "--use-conda", "--configfile", "presets/test.yaml"]
    assert "Activating conda environment" in call(command, project.folder)
    assert {row["variant"] for row in project.metrics()} == {"base", "ls"}
    assert "Nothing to be done" in call(command, project.folder)


class Cluster:
    def __init__(self, snakemake, folder):
        self.command, self.folder = snakemake, folder

    def __call__(self, *command):
        return call([CLUSTER, "exec", *command], ROOT)

    def jobs(self, rule, state="all"):
        assert self.process.poll() in (None, 0)
        lines = self("squeue", "-h", f"--states={state}", "-o", "%i %k").splitlines()
        return sorted((line.split()[0] for line in lines if f"rule_{rule}" in line), key=int)

    @contextmanager
    def workflow(self, project, *arguments):
        """The cluster has no network, and its jobs get no home folder."""
        env, path, *command = self.command
        path = path.replace("PATH=", f"PATH={self.folder}/bin:")
        command = [CLUSTER, "exec", env, path, "HOME=/proc/none", *command]
        command += ["--profile", "profiles/slurm", "--configfile", "presets/test.yaml"]
        command += [
            "--slurm-init-seconds-before-status-checks=2",
            "--seconds-between-status-checks=2",
        ]
        self.log = project.folder / "snakemake.log"
        with (
            self.log.open("w") as log,
            subprocess.Popen(
                [*command, *arguments], cwd=project.folder, stdout=log, stderr=log
            ) as process,
        ):
            self.process = process
            try:
                yield process
            finally:
                process.kill()
                print(self.log.read_text())


@pytest.fixture
def cluster(snakemake, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # its sockets need short paths
        monkeypatch.setenv("SLURM_TEST_DIR", folder)
        call([CLUSTER, "start"], ROOT)
        yield Cluster(snakemake, folder)
        call([CLUSTER, "stop"], ROOT)


def slow_down(project, step_seconds):
    """Each step waits while the file `slow` exists, so that a test can catch a run midway."""
    (project.folder / "slow").touch()
    project.edit(
        f"{PACKAGE}/training/loop.py",
        "        history.step += 1\n",
        f"        __import__('time').sleep({step_seconds} * __import__('os').path.exists('slow'))\n        history.step += 1\n",
    )


def step_of(project):
    found = list(project.folder.glob("results/runs/*/progress.json"))
    return max((int(re.search(r'"step": (\d+)', path.read_text())[1]) for path in found), default=0)


def test_slurm_reaches_the_report_through_cancelled_jobs_and_edits(cluster, project):
    slow_down(project, 2)
    project.append(
        "presets/test.yaml", "device: cpu\nthreads: 1\ncheckpoint_minutes: 0.01\nmax_runtime: 7\n"
    )
    with cluster.workflow(project, "--retries=1") as workflow:
        wait_for(lambda: cluster.jobs("prepare"))
        project.edit("config.yaml", "label_smoothing: 0.1}", "label_smoothing: 0.2}")
        for name in (
            "presets/test.yaml",
            "rules/train.smk",
            "envs/osrflow.yaml",
            f"{PACKAGE}/plan/startup.py",
            f"{PACKAGE}/training/loop.py",
        ):
            project.append(name, "half an edit: [\n")
        wait_for(lambda: len(cluster.jobs("train")) == 2 and step_of(project))
        # Twice, which is once more than the retries.
        for _ in range(2):
            (path,) = wait_for(
                lambda: list(project.folder.glob("results/runs/*-ls-*/progress.json"))
            )
            wait_for(lambda: cluster.jobs(SMOOTHED, "running"))
            before = path.read_text()
            wait_for(lambda: path.read_text().split(",")[0] != before.split(",")[0])  # noqa: B023
            job = cluster.jobs(SMOOTHED, "running")[-1]
            cluster("scancel", job)
            wait_for(lambda: job in cluster.jobs("train", "cancelled"))  # noqa: B023
        (project.folder / "slow").unlink()
        assert workflow.wait(600) == 0
    (log,) = project.folder.glob("results/logs/train/*-ls-*")
    assert "going on from step" in log.read_text()
    assert '"alpha": 0.1' in (path.parent / "spec.json").read_text()
    assert {row["variant"] for row in project.metrics()} == {"base", "ls"}
    assert len(cluster.jobs("train")) == 4 and len(cluster.jobs("metrics")) == 1
    assert set(cluster("squeue", "-h", "--states=all", "-o", "%l").split()) == {"7:00"}


def test_slurm_gives_training_a_gpu_and_the_job_fails_without_a_real_one(cluster, project):
    project.append(
        "presets/test.yaml", "cluster: {partition: main, gpu_partition: urgent, gpu_type: fake}\n"
    )
    with cluster.workflow(project, "--retries=0") as workflow:
        assert workflow.wait(600) != 0
    asked = [
        ("rule_train" in job, "Partition=urgent" in job, "gpu:fake:1" in job)
        for job in cluster("scontrol", "--oneliner", "show", "job").splitlines()
    ]
    assert sorted(asked) == [(False,) * 3] * 2 + [(True,) * 3] * 2
    logs = [log.read_text() for log in project.folder.glob("results/logs/train/*")]
    assert ["needs a CUDA GPU" in log for log in logs] == [True, True]


@pytest.mark.slow
def test_slurm_goes_on_after_preemption_and_the_time_limit(cluster, project):
    slow_down(project, 5)
    project.edit("presets/test.yaml", "[base, ls]", "[base]")
    project.append("presets/test.yaml", "device: cpu\nthreads: 1\nmax_runtime: 3\n")
    with cluster.workflow(project, "--retries=1") as workflow:
        # No checkpoint is due by the clock, so this one answers the warning before the time limit.
        wait_for(lambda: step_of(project))
        cluster("sbatch", "-p", "urgent", "-c", "8", "-o", os.devnull, "--wrap", "true")
        wait_for(lambda: cluster.jobs("train", "preempted"))
        wait_for(lambda: cluster.jobs("train", "timeout"), 400)
        (project.folder / "slow").unlink()
        assert workflow.wait(600) == 0
    (log,) = project.folder.glob("results/logs/train/*")
    assert "going on from step" in log.read_text() and len(cluster.jobs("train")) == 3
