import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest

TEXT = "Der Hund schläft."
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # as the client calls completions


@pytest.fixture(scope="module")
def api(client):
    with openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="none", max_retries=0) as api:
        yield api


def library(client, name):
    return client.models[name].model


def test_models_are_listed_without_their_paths(api, client):
    assert [model.id for model in api.models.list()] == ["de-en", "writer", "classify", "tag", "answer"]
    assert api.models.retrieve("writer").id == "writer"
    assert client.get("/health").json() == {"status": "ok"}


def test_completions_are_the_librarys(api, client):
    prompts, model = ["Der Hund", "The"], library(client, "writer")
    expected = model.generations(prompts, samples=2, max_tokens=9, seed=3)
    found = api.completions.create(model="writer", prompt=prompts, n=2, max_tokens=9, seed=3)
    assert [(x.index, x.text) for x in found.choices] == [(i, x.text) for i, x in enumerate(expected)]
    assert found.usage.prompt_tokens == sum(map(len, model.bundle.vocabulary.encode(prompts)))
    assert found.usage.completion_tokens == sum(x.continuation.generated for x in expected)
    assert api.completions.create(model="writer", prompt="The", echo=True, temperature=0).choices[0].text == (
        "The" + model.generate("The", max_tokens=16, temperature=0)
    )


def test_streams_and_stop_strings(api):
    options = {"model": "writer", "prompt": TEXT, "max_tokens": 30, "seed": 1, "extra_body": {"min_tokens": 30}}
    (whole,) = api.completions.create(**options).choices
    stop = whole.text[20:24]
    for stops, text, reason in (None, whole.text, "length"), ([stop], whole.text.partition(stop)[0], "stop"):
        *chunks, last = api.completions.create(
            **options, stop=stops, stream=True, stream_options={"include_usage": True}
        )
        assert "".join(chunk.choices[0].text for chunk in chunks) == text
        assert [chunk.choices[0].finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + [reason]
        assert last.usage == api.completions.create(**options, stop=stops).usage
        assert len(chunks) > 2


def test_requests_together_get_what_they_would_alone(api, client, pairs):
    def ask(i):
        text = pairs[i][0]
        written = api.completions.create(model="writer", prompt=text, seed=i, temperature=i % 3 / 2, max_tokens=5 + i)
        predicted = client.post("/predict", json={"model": "classify", "inputs": [text if i % 5 else [text] * 3]})
        return written.choices[0].text, client.post("/translate", json={"q": text}).json(), predicted.json()

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(48))) == list(map(ask, range(48)))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"model": "/etc"}, openai.NotFoundError, "no model"),
        ({"model": "classify"}, openai.BadRequestError, "can generate: writer"),
        ({"max_tokens": 5000, "stream": True}, openai.BadRequestError, "context holds 2,048"),
        ({"temperature": -1}, openai.BadRequestError, "temperature"),
        ({"logprobs": 2}, openai.BadRequestError, "logprobs"),
        ({"prompt": [1, 2]}, openai.BadRequestError, "prompt"),
        ({"n": 65}, openai.BadRequestError, "64 completions"),
    ],
)
def test_errors_reach_the_client(api, options, error, message):
    with pytest.raises(error, match=message):
        api.completions.create(**{"model": "writer", "prompt": "a"} | options)


def test_a_chat_client_is_told_where_to_go(api):
    with pytest.raises(openai.NotFoundError, match="/v1/completions"):
        api.chat.completions.create(model="writer", messages=[{"role": "user", "content": "a"}])


@pytest.mark.parametrize("form", [{}, {"encoding_format": "float"}])
def test_embeddings(api, client, form):
    found = api.embeddings.create(model="tag", input=[TEXT, "b"], **form)
    np.testing.assert_array_equal([each.embedding for each in found.data], library(client, "tag").embed([TEXT, "b"]))
    assert found.usage.total_tokens > 2


def test_libretranslate(client):
    fields, expected = {"q": TEXT, "source": "de", "target": "en"}, library(client, "de-en").translate(TEXT)
    multipart = {key: (None, value) for key, value in fields.items()}
    for how in {"json": fields}, {"data": fields}, {"params": fields}, {"files": multipart}:
        assert client.post("/translate", **how).json()["translatedText"] == expected
    several = client.post(
        "/translate", json={"q": [TEXT, ""], "source": "auto", "target": "en", "alternatives": 2}
    ).json()
    assert (several["translatedText"], several["alternatives"]) == ([expected, ""], [[], []])
    assert client.post("/translate", data=fields | {"q": [TEXT, TEXT]}).json()["translatedText"] == [expected] * 2
    assert several["detectedLanguage"][0]["language"] == "de"
    page = fields | {"q": '<p class="a">Der Hund schl&auml;ft.</p>', "format": "html"}
    assert client.post("/translate", json=page).json()["translatedText"] == f'<p class="a">{expected}</p>'
    assert client.get("/languages").json() == [
        {"code": "de", "name": "German", "targets": ["en"]},
        {"code": "en", "name": "English", "targets": []},
    ]
    for wrong, message in (fields | {"target": "fr"}, "not supported"), ({"target": "en"}, "q: Field required"):
        response = client.post("/translate", json=wrong)
        assert response.status_code == 400 and message in response.json()["error"]


def test_a_long_request_takes_several_turns(client, pairs):
    sources = [source for source, _ in pairs[:700]]
    assert client.post("/translate", json={"q": sources}).json()["translatedText"] == library(
        client, "de-en"
    ).translate(sources)


def test_predict_gives_what_the_command_prints(client, command, folders):
    lines, _ = command("predict", folders[3], "--json", stdin=f"{TEXT}\n\nb\n".encode())
    found = client.post("/predict", json={"model": "tag", "task": "tag", "inputs": [TEXT, "", "b"]}).json()
    assert found == list(map(json.loads, lines.splitlines()))
    inputs = [["Wer?", TEXT], {"question": "Wer?", "context": TEXT}]
    first, second = client.post("/predict", json={"model": "answer", "inputs": inputs}).json()
    assert first == second and first["prediction"]["text"] in TEXT
