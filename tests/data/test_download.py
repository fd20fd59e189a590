"""Downloads from a local server are checked and reused, and failures leave nothing behind."""

import hashlib
import socket
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from loomlet.data.download import fetch
from loomlet.errors import LoomletError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME must move the cache")

CONTENT = b"Ein Hund\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "loomlet" / "downloads"


@pytest.fixture
def site(tmp_path):
    (tmp_path / "train.de.gz").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_kept_and_reused(site, cache, tmp_path):
    path = fetch(f"{site}/train.de.gz", SHA256)
    assert (path.parent, path.suffixes, path.read_bytes()) == (cache, [".de", ".gz"], CONTENT)
    path.write_bytes(CONTENT[:3])
    assert fetch(f"{site}/train.de.gz", SHA256).read_bytes() == CONTENT
    (tmp_path / "train.de.gz").unlink()
    assert fetch(f"{site}/train.de.gz", SHA256) == path


@pytest.mark.parametrize(("name", "sha256", "cause"), [("gone", SHA256, "404"), ("train.de.gz", "0" * 64, "hash")])
def test_a_failure_leaves_no_file(site, cache, name, sha256, cause):
    with pytest.raises(LoomletError, match=f"{cause}.*local files"):
        fetch(f"{site}/{name}", sha256)
    assert not list(cache.iterdir())


def test_no_connection(cache):
    with socket.socket() as deaf:  # our own port, on which nothing listens
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(LoomletError, match=r"could not be reached.*local files"):
            fetch(f"http://127.0.0.1:{deaf.getsockname()[1]}/train.de.gz", SHA256)
    assert not list(cache.iterdir())
