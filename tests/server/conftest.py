import shutil
import threading
import time
from contextlib import contextmanager

import httpx
import pytest

import loomlet
from loomlet.server.app import listening, server_of
from loomlet.server.served import Catalogue


@pytest.fixture(scope="session")
def folders(trained, tiny_checkpoint, tmp_path_factory):
    named, home = (
        {"de-en": trained, "writer": tiny_checkpoint("gpt2", "lm", n_positions=2048)},
        tmp_path_factory.mktemp("served"),
    )
    named |= {head: tiny_checkpoint("bert", head) for head in ("classify", "tag", "answer")}
    for name, folder in named.items():
        shutil.copytree(folder, home / name)
    return [str(home / name) for name in named]


@pytest.fixture(scope="session")
def running():
    @contextmanager
    def run(folders, key=None, loopback=True):
        """A client of a real server on a free port. Its `models` are the server's."""
        with listening("127.0.0.1", 0, key) as listener:
            server = server_of(models := Catalogue.of(folders, loomlet.load), key, loopback)
            (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
            while not server.started and thread.is_alive():
                time.sleep(0.01)
            try:
                with httpx.Client(
                    base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False, timeout=60
                ) as client:
                    client.models = models
                    yield client
            finally:
                server.should_exit = True
                thread.join()

    return run


@pytest.fixture(scope="module")
def client(running, folders):
    with running(folders) as client:
        yield client
