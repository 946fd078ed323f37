"""Downloads a file from the first address that delivers the right bytes."""

import sys
from pathlib import Path

import pooch

from osrflow.data.checksums import file_sha256
from osrflow.errors import UserError

TIMEOUT_SECONDS = 60


def download(urls: list[str], sha256: str, target: Path, path_key: str) -> None:
    if target.exists():
        # pooch would overwrite it, and it may be the user's only copy.
        if file_sha256(target) != sha256:
            raise UserError(
                f"{target} does not have the official checksum. Delete it to download it again, "
                f"or set {path_key} to it to use it as it is."
            )
        return
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS)
    failures = []
    for url in urls:
        try:
            pooch.retrieve(
                url, f"sha256:{sha256}", target.name, target.parent, downloader=downloader
            )
            return
        except ValueError:
            failures.append(f"{url} (wrong checksum)")
        except OSError as error:
            failures.append(f"{url} ({type(error).__name__})")
    raise UserError(
        f"Could not download {target.name} from {' or '.join(failures)}. "
        f"Get it another way and set {path_key} to the file."
    )
