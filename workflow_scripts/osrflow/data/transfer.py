"""One HTTP request for the rest of a file."""

import time
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

import requests
import urllib3
from tqdm import tqdm

from osrflow import __version__
from osrflow.files import PARTIAL_PREFIX

TIMEOUT_SECONDS = 60
TIMING_SECONDS = 15.0  # a host's speed is judged over so long
_CHUNK_BYTES = 2**18
_HEADERS = {
    "User-Agent": f"osrflow/{__version__}",  # Zenodo refuses that of python-requests
    "Accept-Encoding": "identity",  # ranges and checksums are of the file's own bytes
}


class TransferError(Exception):
    """A failure of the host or the network, in a few words."""


def fetch(url: str, partial: Path, leave_below: float) -> float | None:
    """Append to `partial` until the file ends, which returns None.

    A host that delivers under `leave_below` bytes a second is left, and its speed is returned.
    """
    have = partial.stat().st_size if partial.exists() else 0
    headers = _HEADERS | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return None
            if not response.ok:
                raise TransferError(f"HTTP {response.status_code}")
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise TransferError("a web page in place of the file")
            return _append(response, partial, have, leave_below)
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise TransferError(type(error).__name__) from error


def _chunks(response: requests.Response) -> Iterator[bytes]:
    """As they arrive: `iter_content` waits for a full chunk, however slowly it fills."""
    while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=False):
        yield chunk


def _append(
    response: requests.Response, partial: Path, have: int, leave_below: float
) -> float | None:
    # A host that knows no ranges sends the start again, which is passed over.
    position = have if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
    length = response.raw.length_remaining
    bar = tqdm(
        desc=partial.name.removeprefix(PARTIAL_PREFIX),
        initial=position,
        total=length and position + length,
        unit="B",
        unit_scale=True,
        mininterval=5,
        delay=2,
    )
    timed_since, timed_from = time.monotonic(), position
    with bar, partial.open("ab") as file:
        for chunk in _chunks(response):
            file.write(chunk[max(0, have - position) :])
            position += len(chunk)
            bar.update(len(chunk))
            if (seconds := time.monotonic() - timed_since) >= TIMING_SECONDS:
                if (speed := (position - timed_from) / seconds) < leave_below:
                    return speed
                timed_since, timed_from = time.monotonic(), position
    return None
