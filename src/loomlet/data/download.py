"""Downloads, checked against their hash and kept in the user's cache."""

from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from loomlet.errors import LoomletError
from loomlet.machine import cache_folder

INSTEAD = "You can give local files instead."


def fetch(url: str, sha256: str) -> Path:
    """The cached copy of `url`, downloaded unless it is there already. A failure leaves no file."""
    import pooch
    import requests

    folder = cache_folder() / "downloads"
    name = f"{sha256[:16]}-{PurePosixPath(urlsplit(url).path).name}"
    pooch.get_logger().setLevel("WARNING")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return Path(pooch.retrieve(url, f"sha256:{sha256}", name, folder, downloader=pooch.HTTPDownloader()))
    except requests.HTTPError as error:
        status = "an error" if error.response is None else error.response.status_code
        raise LoomletError(f"{url} could not be downloaded: the server answered {status}. {INSTEAD}") from None
    except requests.RequestException:
        raise LoomletError(f"{url} could not be reached. Check the connection. {INSTEAD}") from None
    except ValueError:
        raise LoomletError(
            f"{url} is not the expected file: its SHA-256 hash is not {sha256}. Try again later. {INSTEAD}"
        ) from None
    except OSError as error:
        raise LoomletError(f"{url} could not be saved in {folder}: {error.strerror}. {INSTEAD}") from None
