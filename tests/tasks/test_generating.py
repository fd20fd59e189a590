import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

import loomlet
from loomlet.config.generation import Sampling
from loomlet.decoding import sampling
from loomlet.decoding.sampling import Continuation
from loomlet.tasks.generating import Generation, begin
from loomlet.tasks.lm_scores import language_model_scores
from loomlet.tasks.zero_shot import first_sentences, spaced

PROMPTS = ["Anna hat drei Bücher gekauft.", "a", "The train arrives in Berlin at half past two, and", "a a a a a a"]


@pytest.fixture(scope="module")
def folder(tiny_checkpoint):
    return tiny_checkpoint("gpt2", "lm")


@pytest.fixture(scope="module")
def model(folder):
    return loomlet.load(folder, device="cpu", threads=2)


@pytest.fixture(scope="module")
def exact(folder):
    return loomlet.load(folder, device="cpu", precision="fp32")


@pytest.fixture(scope="module")
def oracle(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False)


def tokens_of(generations):
    return [each.continuation.tokens for each in generations]


@pytest.mark.parametrize("penalty", [0.8, 1.0, 1.5])
def test_greedy_equals_transformers(exact, oracle, penalty):
    found = exact.generations(PROMPTS, temperature=0, max_tokens=20, min_tokens=20, repetition_penalty=penalty)
    options = {"max_new_tokens": 20, "min_new_tokens": 20, "repetition_penalty": penalty, "do_sample": False}
    prompts = exact.bundle.vocabulary.encode(PROMPTS)
    assert tokens_of(found) == [oracle.generate(torch.tensor([ids]), **options)[0].tolist() for ids in prompts]


@pytest.mark.parametrize("options", [{"temperature": 0}, {"top_k": 2, "repetition_penalty": 1.01}, {"top_p": 0.9}])
def test_batches_drafts_and_queues_change_nothing(model, options, monkeypatch):
    options = options | {"seed": 3, "max_tokens": 30}
    alone = [tokens_of(model.generations(prompt, **options))[0] for prompt in PROMPTS]
    assert tokens_of(model.generations(PROMPTS, **options)) == alone
    monkeypatch.setattr(sampling, "MOST_ROWS", 3)
    assert tokens_of(model.generations(PROMPTS * 3, **options)) == alone * 3
    monkeypatch.setattr(sampling, "FREE_TOKENS", 0)
    assert [tokens_of(model.generations(prompt, **options))[0] for prompt in PROMPTS] == alone


def test_a_draft_is_what_followed_last_time():
    def draft(tokens, room=9):
        return Continuation(tokens, np.zeros(room, np.float32)).draft(4)

    assert draft([1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4]) == [5, 6]
    assert draft([1, 2] * 5) == [1, 2, 1, 2]
    assert draft([1, 2] * 5, room=2) == [1]
    assert draft([1, 2, 3, 1, 2]) == draft([1]) == []


def test_seeds_and_samples(model):
    first = model.generate("a", samples=3, seed=1, max_tokens=20)
    assert len(set(first)) == 3
    assert model.generate(["b", "a"], samples=3, seed=1, max_tokens=20)[1] == first
    assert model.generate("a", seed=1, max_tokens=20) == first[0] != model.generate("a", seed=2, max_tokens=20)
    assert model.generate("a", min_tokens=20) != model.generate("a", min_tokens=20)


def test_threads_and_open_streams_share_a_model(model):
    expected = model.generate(PROMPTS * 3, seed=0)
    streams = [model.stream(prompt, seed=0) for prompt in PROMPTS]
    begun = [next(stream) for stream in streams]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda prompt: model.generate(prompt, seed=0), PROMPTS * 3)) == expected
    assert [first + "".join(rest) for first, rest in zip(begun, streams, strict=True)] == expected[:4]


def written(model, text, stops=()):
    """The pieces in which a generation of this text would arrive, and why it finished."""
    vocabulary = model.bundle.vocabulary
    (prompt, ids), pieces = vocabulary.encode(["ü\N{REPLACEMENT CHARACTER}", text]), []
    generation = Generation(Continuation(prompt, np.zeros(len(ids), np.float32)), vocabulary, stops)
    while not generation.finish:
        prompt.append(ids.pop(0))
        generation.continuation.finish = None if ids else "length"
        pieces.append(generation.advance())
    return [piece for piece in pieces if piece], generation.finish


def test_pieces_split_no_character_and_leak_no_stop_string(model):
    assert written(model, "日本👍") == (["日", "本", "👍"], "length")
    assert written(model, "日本語と日本👍です", ["本👍", "です"]) == (["日", "本語", "と", "日"], "stop")
    assert written(model, "日本", ["本👍"]) == (["日", "本"], "length")


def test_the_end_token_ends_a_text(model, monkeypatch):
    (free,) = tokens_of(model.generations("a", seed=0, max_tokens=9, min_tokens=9))
    monkeypatch.setattr(model.bundle.vocabulary, "end", free[4])
    (ended,) = model.generations("a", seed=0)
    assert (ended.continuation.tokens, ended.finish) == (free[: free.index(free[4], 1)], "end")


def test_the_context_is_filled_and_never_passed(model):
    (found,) = model.generations("", temperature=0, min_tokens=63)
    assert (len(found.continuation.tokens), found.finish) == (64, "length")
    with pytest.raises(loomlet.LoomletError, match=r"context holds 64.*Shorten it.$"):
        model.generate(["a", "a b " * 40])
    with pytest.raises(loomlet.LoomletError, match="at most 63 tokens"):
        model.stream("a", max_tokens=64)


@pytest.mark.parametrize(
    "options", [{"temperature": -1}, {"top_p": 0}, {"max_tokens": 0}, {"stop": [""]}, {"samples": 0}, {"topk": 3}]
)
def test_bad_options_are_named(model, options):
    with pytest.raises(loomlet.LoomletError, match=next(iter(options))):
        model.generate("a", **options)


def test_openai_gpt_puts_spaces_between_words(tiny_checkpoint):
    model = loomlet.load(tiny_checkpoint("openai-gpt", "lm"))
    (found,) = model.generations("the train", seed=0, max_tokens=30)
    assert "the train" + found.text == model.bundle.vocabulary.tokenizer.decode(found.continuation.tokens)
    with pytest.raises(loomlet.LoomletError, match="prompt is empty"):
        model.generate("")


def log_probabilities(oracle, ids):
    return oracle(torch.tensor([ids[:-1]])).logits[0].log_softmax(1)[range(len(ids) - 1), ids[1:]]


@pytest.mark.parametrize("stride", [None, 64, 25, 1])
def test_strided_perplexity_scores_each_token_once(exact, oracle, stride):
    text = "!" + "Anna hat drei Bücher gekauft.\n" * 9
    (ids,), step = exact.bundle.vocabulary.encode([text]), stride or 64
    starts = [max(0, math.ceil((i - 64) / step)) * step for i in range(1, len(ids))]
    loss = -sum(float(log_probabilities(oracle, ids[start : i + 1])[-1]) for i, start in enumerate(starts, 1))
    with exact.engine.running():
        scores = language_model_scores(exact.bundle, [text, "a", text], stride=stride, last_word=False, examples=1)
    assert len(ids) > 70 and (scores["tokens"], scores["examples"]) == (2 * len(ids) - 2, 2)
    assert scores["perplexity"] == pytest.approx(math.exp(loss / (len(ids) - 1)), rel=1e-4)
    assert scores["word_perplexity"] == pytest.approx(math.exp(loss / (9 * 6)), rel=1e-3)
    assert scores["bits_per_byte"] == pytest.approx(loss / math.log(2) / (len(text.encode()) - 1), rel=1e-4)


def test_choices_are_ranked_by_likelihood(exact, oracle):
    prompt, *wholes = exact.bundle.vocabulary.encode(["Anna hat", "Anna hat drei Bücher", "Anna hat.", "Anna hat Eier"])
    expected = torch.stack([log_probabilities(oracle, ids)[len(prompt) - 1 :].sum() for ids in wholes])
    choice = exact.choose("Anna hat", ["drei Bücher", ".", " Eier"])
    assert choice.log_probabilities == pytest.approx(expected.tolist(), abs=1e-3)
    assert choice.confidence == pytest.approx(float(expected.softmax(0).max()), abs=1e-3)


def test_a_real_model_does_the_zero_shot_tasks(hub_model):
    model = loomlet.load(hub_model("distilbert/distilgpt2"))
    assert "Fido" in model.answer("What is the dog's name?", "Tom has a dog. The dog's name is Fido.")
    assert model.choose("She poured herself a cup of", ["gravel", "coffee"]).prediction == "coffee"
    examples = [("le chat", "the cat"), ("la maison", "the house"), ("le chien", "the dog")] * 2
    assert model.translate_like(["la maison"], examples) == ["the house"]
    assert model.summarise("The council voted on Monday to build a new bridge over the river.").strip()
    passages = ["He is the president of the United States", "He is the president of the United Bananas"]
    with model.engine.running():
        scores = language_model_scores(model.bundle, passages, stride=None, last_word=True, examples=1)
    assert (scores["accuracy"], scores["worst"][0]["reference"]) == (50, "Bananas")


def test_the_command(command, folder, model, trained):
    options, (a, b) = ("--seed", 4, "--max-tokens", 9), model.generate(["a", "b c"], seed=4, max_tokens=9)
    assert command("generate", folder, *options, stdin=b"b c\n")[0] == f"{b}\n"
    lines = command("generate", folder, *options, "--lines", "--json", stdin=b"a\nb c\n")[0].split("\n")[:-1]
    assert [json.loads(line)["text"] for line in lines] == [a, b]
    assert "no text to work on" in command("generate", folder, "--summarise", status=2)[1]
    assert "Use `translate`" in command("generate", trained, "a", status=2)[1]


def test_options_add_to_a_tasks_own_and_any_top_p_lifts_the_limit(tiny_checkpoint, monkeypatch):
    model = loomlet.load(tiny_checkpoint("gpt2", "lm"))
    options = {"seed": 1, "max_tokens": 20, "temperature": 50}
    assert model.generate("a", top_p=1, **options) == model.generate("a", top_k=0, **options)
    assert model.generate("a", **options) != model.generate("a", top_k=0, **options)
    monkeypatch.setattr(model, "generate", lambda _, stop, **options: ["|".join([*stop, "end"])])
    assert model.answer("Who?", stop="###") == "###|\n|end"


def test_prompts_that_end_alike_do_not_share_their_draws(model):
    prompts = [f"{name}{' a' * 20}" for name in "bcdefg"]
    assert len({each.continuation.draws[0] for each in begin(model.bundle, prompts, Sampling(seed=0))}) == 6


def test_a_choice_joins_only_what_opens_it():
    assert {spaced(prompt, "x") for prompt in ("", "a ", 'She said, "', "a well-", "It costs $", "f(")} == {"x"}
    assert {spaced(prompt, "x") for prompt in ('He said "no"', "a -", "said 'no'", "in C#", "5$", "東京")} == {" x"}
    assert spaced("猫は、", "犬") == "犬"
    assert [spaced("on", choice) for choice in (".NET", "'it'", "'s", ".")] == [" .NET", " 'it'", "'s", "."]


def test_a_summary_has_whole_sentences():
    assert first_sentences(" Mr. Roth came. He left. It rained.", 2) == "Mr. Roth came. He left."


def test_a_blank_text_gets_a_blank_result(exact):
    assert exact.summarise([" ", "Anna"], max_tokens=3) == ["", exact.summarise("Anna", max_tokens=3)]
    assert exact.summarise("") == ""
