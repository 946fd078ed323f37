"""The memory, time and place that a job asks a cluster for."""

from math import ceil
from pathlib import Path

from osrflow import files
from osrflow.files import Settings
from osrflow.plan import sizes
from osrflow.plan.job import Job

_WITHOUT_TORCH = (
    "split",
    "check",
    "metrics",
    "episode_metrics",
    "frame_metrics",
    "illustrations",
    "fooled",
)
_EVALUATIONS = ("features", "episodes", "frames")

# Slow hardware is assumed. Training that still runs out of time goes on in another job.
_GPU_OPERATIONS, _GPU_STEP_SECONDS, _CORE_OPERATIONS = 5e12, 0.02, 2e10
_DECODED_IMAGES_A_SECOND = 20
_SPARE_MINUTES, _MEASURED_MARGIN = 10, 1.3
# What a job holds whatever its size. docs/clusters.md has the measurements behind the requests.
_PYTHON_MB, _TORCH_MB, _CUDA_MB = 800, 2000, 4000
_EVALUATED_BATCH_MB = 1200
_DECODERS_MB = 2000
_MEMORY_MARGIN = 1.2


def _seconds(job: Job, folder: Path, gpu: bool, threads: int) -> float:
    rate = _GPU_OPERATIONS if gpu else _CORE_OPERATIONS * threads
    if job.nested:
        slowest = (
            max(_seconds(step, folder, gpu, threads) for step in job.nested if step.stage == stage)
            for stage in ("train", "features")
        )
        return sum(slowest)
    if job.stage == "train":
        if done := files.read_progress(folder):
            return _MEASURED_MARGIN * done["seconds"] * (done["steps"] / done["step"] - 1)
        size = sizes.training(job)
        return size.steps * max(size.step_operations / rate, _GPU_STEP_SECONDS)
    if job.stage in _EVALUATIONS:
        return sizes.evaluation_operations(job) / rate
    if job.stage == "prepare" and not job.data.built_in:
        return job.data.images / _DECODED_IMAGES_A_SECOND / threads
    return len(job.inputs) if job.stage == "report" else 0


def _evaluation_bytes(job: Job) -> float:
    if job.stage != "episodes":
        return sizes.image_bytes(job) + 3 * sizes.feature_bytes(job)  # they are joined and saved
    val, test = (sizes.episode_images(job, side) for side in ("val", "test"))
    embeddings = max(val, test) * sizes.embedding_bytes(job.inputs["run"])  # one side at a time
    return embeddings + 3 * job.data.side**2 * (val + test)


def _megabytes(job: Job, gpu: bool) -> float:
    torch = _CUDA_MB if gpu else _TORCH_MB
    if job.nested:
        return max(_megabytes(step, gpu) for step in job.nested)
    if job.stage == "train":
        step = 0 if gpu else _MEMORY_MARGIN * sizes.step_bytes(job)
        return torch + (sizes.image_bytes(job) + step) / 1e6
    if job.stage in _EVALUATIONS:
        return torch + (0 if gpu else _EVALUATED_BATCH_MB) + _evaluation_bytes(job) / 1e6
    if job.stage in ("metrics", "illustrations"):
        return _PYTHON_MB + 6 * sizes.feature_bytes(job.inputs["features"]) / 1e6
    if job.stage == "prepare":
        streams = job.data.reader in ("images", "aircraft", "tiny_imagenet")
        return _TORCH_MB + (_DECODERS_MB if streams else 3 * sizes.image_bytes(job) / 1e6)
    return _PYTHON_MB if job.stage in _WITHOUT_TORCH else torch


def amounts(
    job: Job, folder: Path, gpu: bool, threads: int, attempt: int, most_minutes: int
) -> dict[str, int | str]:
    """A job that failed may have lacked memory or time, so each attempt asks for more."""
    growth = max(1, attempt)
    minutes = ceil(_seconds(job, folder, gpu, threads) / 60 + _SPARE_MINUTES)
    return {
        "mem_mb": ceil(_megabytes(job, gpu) * growth),
        "runtime": min(most_minutes, minutes * growth),
    }


def place(job: Job, cluster: Settings, gpu: bool) -> dict[str, int | str]:
    wanted = {
        "gpu": int(gpu),
        "gpu_model": gpu and cluster["gpu_type"],
        "slurm_partition": (gpu and cluster["gpu_partition"]) or cluster["partition"],
        "slurm_account": cluster["account"],
        "qos": cluster["qos"],
    }
    return {name: value for name, value in wanted.items() if value}
