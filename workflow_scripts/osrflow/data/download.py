"""Downloads a file from the first address that delivers the right bytes."""

import time
from pathlib import Path

import pooch
from tqdm import tqdm

from osrflow import files
from osrflow.data.survey import checksum
from osrflow.errors import UserError

TIMEOUT_SECONDS = 60
PAUSES = (0, 2, 10)  # before each round through the addresses


def download(urls: list[str], expected: str, target: Path, path_key: str) -> None:
    """`expected` is a SHA-256 or an MD5."""
    algorithm = "md5" if len(expected) == 32 else "sha256"
    if target.exists():
        # It may be the user's only copy.
        if checksum(target, algorithm) != expected:
            raise UserError(
                f"{target} does not have the official checksum. Delete it to download it again, "
                f"or set {path_key} to it to use it as it is."
            )
        return
    failures = {}
    for pause in PAUSES:
        time.sleep(pause)
        for url in urls:
            try:
                with files.atomic(target) as partial:
                    _fetch(url, partial, target.name)
                    if checksum(partial, algorithm) != expected:
                        raise ValueError("wrong checksum")
                return
            except (OSError, ValueError) as error:
                status = getattr(getattr(error, "response", None), "status_code", None)
                failures[url] = f"HTTP {status}" if status else _cause(error)
    causes = " or ".join(f"{url} ({cause})" for url, cause in failures.items())
    raise UserError(
        f"Could not download {target.name} from {causes}. "
        f"Get it another way, and put it at {target} or set {path_key} to where it lies."
    )


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or (
        type(error).__name__ if isinstance(error, OSError) else str(error)
    )


def _fetch(url: str, path: Path, name: str) -> None:
    with tqdm(desc=name, total=1, unit="B", unit_scale=True, mininterval=5, delay=2) as bar:
        downloader = pooch.HTTPDownloader(bar, chunk_size=2**16, timeout=TIMEOUT_SECONDS)
        downloader(url, str(path), None)


def download_weights(repository: str, target: Path, path_key: str) -> None:
    if target.exists():
        return
    from huggingface_hub import hf_hub_download  # slow to import

    try:
        hf_hub_download(repository, target.name, local_dir=target.parent)
    except Exception as error:  # the client's errors have no common base
        raise UserError(
            f"Could not download {target.name} of {repository} from Hugging Face "
            f"({type(error).__name__}). Check the name, or get the file from "
            f"https://huggingface.co/{repository} and set {path_key} to where it lies."
        ) from error
