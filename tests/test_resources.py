"""What a job asks a cluster for, and the sizes that it follows from."""

from pathlib import Path

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from osrflow import files
from osrflow.errors import UserError
from osrflow.models.encoder import Encoder, Inputs
from osrflow.plan import resources, sizes
from osrflow.plan.config import check_files
from project import load_config
from runs import method_for, run_job


@pytest.mark.parametrize(
    ("backbone", "side"),
    [
        *(
            ({"family": "resnet", "depth": d, "stem": "auto"}, s)
            for d, s in [(18, 84), (34, 64), (50, 224), (101, 32)]
        ),
        ({"family": "convnet"}, 32),
        ({"family": "resnet12"}, 84),
    ],
)
def test_a_networks_estimated_size_is_near_its_real_one(backbone, side):
    backbone = backbone | {"width": 32}
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        encoder = Encoder(backbone, Inputs([], side, [0.0] * 3, [1.0] * 3))
        encoder(torch.zeros(2, 3, side, side))
    size = sizes.network({"backbone": backbone}, side)
    assert size.operations == pytest.approx(counter.get_total_flops() / 2, rel=0.25)
    assert size.parameters == pytest.approx(sum(p.numel() for p in encoder.parameters()), rel=0.1)
    assert size.features == encoder.feature_count


@pytest.mark.parametrize(
    ("data", "variant", "benchmark"),
    [
        ("digits", "base", "digits_6_4"),
        ("digits", "peeler", "digits_resnet"),
        ("digit_pairs", "peeler", "pairs_5w1s"),
    ],
)
def test_a_runs_estimated_steps_and_batch_are_near_its_real_ones(request, data, variant, benchmark):
    method = method_for(request.getfixturevalue(data), variant, benchmark)
    size = sizes.training(run_job(variant, benchmark))
    assert size.steps == pytest.approx(method.total_steps, rel=0.15)
    assert size.batch == len(next(method.batches(0))["images"])


def amounts(job, folder=Path("none"), attempt=1, most=10**6):
    return resources.amounts(job, folder, True, 2, attempt, most)


def test_a_larger_job_asks_for_more_but_never_beyond_max_runtime():
    small, large = run_job("base", "digits_6_4"), run_job("base", "ci_100")
    assert amounts(small)["runtime"] < 15 < 120 < amounts(large)["runtime"]
    assert amounts(small)["mem_mb"] < amounts(large)["mem_mb"]
    assert amounts(small, attempt=2)["runtime"] == 2 * amounts(small)["runtime"]
    assert amounts(large, attempt=3, most=90)["runtime"] == 90


def test_a_resumed_run_asks_for_what_its_own_pace_leaves(tmp_path):
    files.write_json(tmp_path / files.PROGRESS, {"step": 25, "steps": 100, "seconds": 6000})
    assert amounts(run_job("base", "ci_100"), tmp_path)["runtime"] == 1.3 * 300 + 10


def test_only_gpu_jobs_get_the_gpu_partition_and_type():
    cluster = {
        "partition": "cpu",
        "gpu_partition": "gpu",
        "account": "lab",
        "qos": "long",
        "gpu_type": "a100",
    }
    run, common = run_job("base"), {"slurm_account": "lab", "qos": "long"}
    assert resources.place(run.inputs["split"], cluster, False) == common | {
        "slurm_partition": "cpu"
    }
    assert (
        resources.place(run, cluster, True).items()
        >= (common | {"slurm_partition": "gpu", "gpu": 1, "gpu_model": "a100"}).items()
    )


@pytest.mark.parametrize(
    ("written", "minutes"), [(90, 90), ("90m", 90), ("1.5 h", 90), ("2d", 2880)]
)
def test_max_runtime_takes_a_unit(written, minutes):
    assert load_config(max_runtime=written)["max_runtime"] == minutes


def test_slurms_own_way_to_write_a_time_is_refused_not_misread(tmp_path):
    (path := tmp_path / "config.yaml").write_text("max_runtime: 4:00:00")
    with pytest.raises(UserError, match="base 60"):
        check_files([path])
    with pytest.raises(UserError, match="like 90, 12h or 2d"):
        load_config(max_runtime="1-00:00:00")
