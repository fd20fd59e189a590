import json
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from loomlet.server import guard
from loomlet.tasks import translation_search


def until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("It never happened.")


def test_another_address_needs_a_key(command, trained):
    assert "needs a key" in command("serve", trained, "--host", "0.0.0.0", status=2)[1]


def test_the_command_serves_on_loopback_until_interrupted(trained):
    with subprocess.Popen(
        [sys.executable, "-m", "loomlet", "serve", trained, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(line for line in server.stderr if "Serving" in line).split(" at ")[1].split(". ")[0]
            assert address.startswith("http://127.0.0.1:")
            assert httpx.post(f"{address}/translate", json={"q": "Hund"}, trust_env=False).json()["translatedText"]
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.wait(30), server.stderr.read()) == (130, "")


def test_a_key_guards_all_but_the_page_and_health(running, folders):
    with running(folders[:1], key="sésame", loopback=False) as client:
        paths = "/", "/health", "/v1/models", "/page/models", "/languages", "/languages?api_key=sésame"
        assert [client.get(path, headers={"Host": "box"}).status_code for path in paths] == [
            200,
            200,
            401,
            401,
            403,
            200,
        ]
        keys = "sésame", "wrong", None, ["sésame"]
        assert [client.post("/translate", json={"q": "a", "api_key": key}).status_code for key in keys] == [
            200,
            403,
            403,
            403,
        ]
    with running(folders[:1], key="open") as client:
        assert [
            client.get("/v1/models", headers={"Authorization": f"Bearer {x}"}).status_code for x in ("open", "ope")
        ] == [200, 401]


def test_foreign_hosts_and_origins_are_refused(client):
    own = str(client.base_url)
    for headers in {"Host": "localhost:1"}, {"Host": "[::1]"}, {"Origin": own}:
        assert client.get("/health", headers=headers).status_code == 200
    hosts, origins = (
        ("example.org", "127.0.0.1.example.org", "localhost.example.org:80"),
        ("null", "http://localhost:1"),
    )
    for headers in [{"Host": host} for host in hosts] + [{"Origin": origin} for origin in origins]:
        assert client.post("/translate", json={"q": "a"}, headers=headers).status_code == 403


def test_limits(client, monkeypatch):
    assert client.post("/predict", content=b" " * (2 << 20)).status_code == 413
    assert client.post("/predict", content=iter([b" " * (1 << 19)] * 3)).status_code == 413
    for q in "ÿ " * 20_000, "a" * 400_000, ["a"] * 3000:
        assert client.post("/translate", json={"q": q}).status_code == 400

    model, release, calls = client.models["de-en"].model, threading.Event(), []
    original = model.translations
    monkeypatch.setattr(guard, "MOST_REQUESTS", 6)
    monkeypatch.setattr(
        model, "translations", lambda texts: calls.append(texts) or (release.wait() and original(texts))
    )
    with ThreadPoolExecutor(8) as pool:
        replies = [pool.submit(client.post, "/translate", json={"q": "a", "source": "de"}) for _ in range(8)]
        until(lambda: sum(reply.done() for reply in replies) == 2)
        release.set()
    assert sorted(reply.result().status_code for reply in replies) == [200] * 6 + [429] * 2
    assert len(calls) <= 2  # those that waited went together


def test_a_crowd_gets_a_worker_for_each_core_and_the_same_translations(running, folders, pairs, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with running(folders[:1]) as client, ThreadPoolExecutor(16) as pool:
        model, crew, release = client.models["de-en"].model, client.models.crew, threading.Event()
        if len(crew.all) < 2:
            pytest.skip("needs two cores and the int8 kernels")
        texts, original = [source for source, _ in pairs[:16]], model.translations
        expected = model.translate(texts)
        monkeypatch.setattr(model, "translations", lambda texts: release.wait(30) and original(texts))
        replies = [pool.submit(client.post, "/translate", json={"q": text, "source": "de"}) for text in texts]
        until(lambda: sum(worker.clients for worker in crew.all) == 16)
        assert all(worker.clients for worker in crew.all)
        assert crew.for_translating(model, 100_000) is crew.first
        release.set()
        assert [reply.result().json()["translatedText"] for reply in replies] == expected


@pytest.mark.parametrize("stream", [True, False])
def test_hanging_up_frees_the_work(client, stream):
    worker = client.models["writer"].crew.first
    body = json.dumps(
        {"model": "writer", "prompt": "a", "n": 64, "max_tokens": 2000, "min_tokens": 2000, "stream": stream}
    )
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        connection.sendall(
            f"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        until(lambda: len(worker.streams) == 64)
        continuations = list(worker.streams)
    until(lambda: not worker.streams and not any(worker.joining.values()))
    assert client.post("/v1/completions", json={"model": "writer", "prompt": "a"}).status_code == 200
    assert continuations[-1].generated == 0


def test_hanging_up_stops_a_long_text_between_batches(client, monkeypatch):
    calls, release, original = [], threading.Event(), translation_search.beam_search
    monkeypatch.setattr(
        translation_search, "beam_search", lambda *a: calls.append(1) or (release.wait() and original(*a))
    )
    with pytest.raises(httpx.ReadTimeout):
        client.post("/translate", json={"q": "Es ist Anna. " * 2000, "source": "de"}, timeout=0.5)
    until(lambda: calls and client.get("/health").is_success)
    release.set()
    assert client.post("/translate", json={"q": "a", "source": "de"}).is_success
    assert len(calls) <= client.models["de-en"].model.engine.threads + 1


def test_no_mix_of_fields_is_a_server_error(client):
    rng = random.Random(0)
    values = [
        None,
        True,
        -1,
        0,
        1,
        2,
        10**30,
        1e-300,
        1e308,
        "",
        " ",
        "a",
        "\x00<b>%s",
        "\ud800",
        "de",
        [],
        [[]],
        {},
        {"a": 1},
    ]
    values += [
        ["a", "b"],
        [["a", "b"]],
        [["a", ["b"]]],
        [{"context": ["a"], "question": "b"}],
        [{"context": "a", "choices": "b"}],
    ]
    good = {
        "/v1/completions": (
            {"model": "writer", "prompt": "a"},
            "n stop seed top_p top_k temperature max_tokens min_tokens stream echo stream_options repetition_penalty",
        ),
        "/v1/embeddings": ({"model": "tag", "input": "a"}, "dimensions encoding_format"),
        "/translate": ({"q": "a", "source": "de", "target": "en"}, "format alternatives model api_key"),
        "/predict": ({"model": "classify", "inputs": ["a"]}, "task top abstain"),
        "/page/attention": ({"model": "de-en", "text": "a"}, "kind layer"),
    }
    for _ in range(1200):
        path, (fields, others) = rng.choice(list(good.items()))
        body = json.dumps(
            fields | {key: rng.choice(values) for key in rng.sample([*fields, *others.split()], rng.randint(1, 2))}
        )
        body = body[: rng.randrange(len(body))] if rng.random() < 0.05 else body
        kind = rng.choice(
            ["application/json"] * 8 + ["multipart/form-data", "multipart/form-data; boundary=a", "text/plain"]
        )
        assert client.post(path, content=body, headers={"Content-Type": kind}).status_code < 500, (path, body, kind)
