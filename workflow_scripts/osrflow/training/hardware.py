"""Chooses the device and the precision. Neither is part of a run's name."""

import ctypes
import os
import platform
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from osrflow.errors import UserError

_FIRST_BFLOAT16_GPU = (8, 0)
_FIRST_TENSOR_CORES = (7, 0)
_MALLOC_OPTIONS = {-1: 2**30, -3: 2**25}  # M_TRIM_THRESHOLD, and M_MMAP_THRESHOLD at its highest


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: torch.dtype = torch.float32

    def describe(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            name = f"{platform.machine()} CPU, {torch.get_num_threads()} thread(s)"
        return f"{name}, {str(self.precision).removeprefix('torch.')}"


def native_precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        # torch.cuda.is_bf16_supported() also counts emulation, which is slower than float32.
        capability = torch.cuda.get_device_capability(device)
        if capability >= _FIRST_BFLOAT16_GPU:
            return torch.bfloat16
        return torch.float16 if capability >= _FIRST_TENSOR_CORES else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@contextmanager
def free_gpu(lock_names: list[str], folder: Path) -> Iterator[int]:
    """Wait for a GPU that no other job holds. Snakemake would put every local job on the first."""
    while True:
        for index, name in enumerate(lock_names):
            try:
                held = FileLock(folder / f"osrflow-{os.getuid()}-{name}.lock").acquire(
                    blocking=False
                )
            except Timeout:
                continue
            with held:
                yield index
            return
        time.sleep(1)


def _keep_freed_memory() -> None:
    """glibc would hand a step's buffers back to the system, which then zeroes them for the next."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def tune(device: torch.device, threads: int) -> None:
    torch.set_num_threads(threads)
    _keep_freed_memory()
    # Weights that decay toward zero become denormal numbers, which CPUs multiply very slowly.
    torch.set_flush_denormal(True)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # what is not autocast is true float32


@contextmanager
def claim_hardware(device: str, precision: str, threads: int) -> Iterator[Hardware]:
    def hardware(chosen: torch.device) -> Hardware:
        tune(chosen, threads)
        return Hardware(chosen, native_precision(chosen) if precision == "auto" else torch.float32)

    if device != "cpu" and torch.cuda.is_available():
        gpus = [
            torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())
        ]
        with free_gpu([str(gpu.uuid) for gpu in gpus], Path(tempfile.gettempdir())) as index:
            yield hardware(torch.device("cuda", index))
    elif device == "cuda":
        raise UserError(
            "device: this run needs a CUDA GPU and none is visible. "
            "To train on the CPU all the same, set device: cpu (--config device=cpu)."
        )
    else:
        yield hardware(torch.device("cpu"))
