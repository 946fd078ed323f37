"""Downloads a file from the first address that delivers the right bytes."""

import time
from dataclasses import dataclass
from pathlib import Path

from osrflow import files
from osrflow.data.survey import checksum
from osrflow.data.transfer import TransferError, fetch
from osrflow.errors import UserError
from osrflow.locks import file_lock

PAUSES = (2, 10)  # before an address is asked again after a failure that brought nothing
ENOUGH_BYTES_A_SECOND = 1e6  # below it, a mirror that has not been timed is worth a try


@dataclass
class _Host:
    url: str
    speed: float = ENOUGH_BYTES_A_SECOND  # assumed until it has been timed
    failures: int = 0
    cause: str = ""


def download(urls: list[str], expected: str, target: Path, path_key: str) -> None:
    """`expected` is a SHA-256 or an MD5."""
    if target.exists():
        # It may be the user's only copy.
        if not _has_checksum(target, expected):
            raise UserError(
                f"{target} does not have the official checksum. Delete it to download it again, "
                f"or set {path_key} to it to use it as it is."
            )
        return
    partial = target.with_name(files.PARTIAL_PREFIX + target.name)
    lock = partial.with_name(f"{partial.name}.lock")
    way_out = f"get it another way, and put it at {target} or set {path_key} to where it lies."
    try:
        with file_lock(lock):
            if not target.exists():  # another workflow may have been first
                _fetch_verified(urls, expected, partial)
                partial.replace(target)
            lock.unlink(missing_ok=True)
    except TransferError as error:
        raise UserError(
            f"Could not download {target.name} from {error}. Try again later, or {way_out}"
        ) from None
    except OSError as error:
        raise UserError(
            f"storage.data: {target.name} cannot be written to {target.parent} "
            f"({error.strerror}). Choose another folder, or {way_out}"
        ) from None


def _has_checksum(path: Path, expected: str) -> bool:
    return checksum(path, "md5" if len(expected) == 32 else "sha256") == expected.lower()


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch_verified(urls: list[str], expected: str, partial: Path) -> None:
    _complete(partial, urls)
    if _has_checksum(partial, expected):
        return
    partial.unlink()
    # Any of the hosts may have spoilt it, so now each must deliver the whole file.
    causes = []
    for url in urls:
        try:
            _complete(partial, [url])
        except TransferError as error:
            causes.append(str(error))
        else:
            if _has_checksum(partial, expected):
                return
            causes.append(f"{url} (wrong checksum)")
        partial.unlink(missing_ok=True)
    raise TransferError(" or ".join(causes))


def _complete(partial: Path, urls: list[str]) -> None:
    """Fetch the rest of the file from the fastest host. Each goes on where the last one stopped."""
    hosts = [_Host(url) for url in urls]
    while left := [host for host in hosts if host.failures <= len(PAUSES)]:
        host = min(left, key=lambda host: (host.failures, -host.speed))
        if host.failures:
            time.sleep(PAUSES[host.failures - 1])
        rivals = [other.speed for other in left if other is not host and not other.failures]
        had, started = _size(partial), time.monotonic()
        try:
            # Halved, so that two hosts of like speed do not take turns.
            speed = fetch(host.url, partial, leave_below=max(rivals, default=0) / 2)
        except TransferError as error:
            if not (gained := _size(partial) - had):
                host.failures += 1
                host.cause = str(error)
                continue
            speed = gained / (time.monotonic() - started)
        if speed is None:
            return
        host.speed = speed
        host.failures = 0
    raise TransferError(" or ".join(f"{host.url} ({host.cause})" for host in hosts))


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
