import random
from pathlib import Path

import numpy as np
import pytest
import torch

import loomlet
from loomlet import ops
from loomlet.config.generation import DecodingConfig
from loomlet.config.hardware import Hardware
from loomlet.decoding.beam import beam_search
from loomlet.decoding.stepper import Stepper
from loomlet.models.block import Packed
from loomlet.ops.beams import HORIZON, Rules
from loomlet.ops.beams import extend_beams as plain_extension
from loomlet.ops.carrying import Demands
from loomlet.ops.carrying import offers as plain_offers
from loomlet.packing import Ragged
from loomlet.runtime.choice import choose

START, END = 2, 3
RULES = Rules(START, END)


@torch.no_grad()
def next_logits(network, source, prefix):
    """Recomputed from the start, with no cache."""
    ids, pack = Ragged.of([prefix]).on("cpu")
    return network.logits(network.decode(ids, Packed(pack, network.encode(*Ragged.of([source]).on("cpu")))))[-1]


def test_cached_equals_recomputed_as_rows_join_branch_and_leave(either_path, random_network):
    network, rng = random_network(), random.Random(0)
    stepper, rows = Stepper(network), []
    for _ in range(40):
        if not rows or rng.random() < 0.5:
            sources = [rng.choices(range(23), k=rng.randint(1, 60)) for _ in range(rng.randint(1, 3))]
            stepper.join(Ragged.of(sources))
            rows += [(source, []) for source in sources]
        rows = [(source, [*prefix, rng.randrange(23)]) for source, prefix in rows]
        logits = stepper.step(np.array([prefix[-1] for _, prefix in rows]))
        torch.testing.assert_close(
            logits, torch.stack([next_logits(network, *row) for row in rows]), atol=1e-4, rtol=1e-4
        )
        kept = rng.choices(range(len(rows)), k=rng.randint(1, 6))
        stepper.select(np.array(kept))
        rows = [rows[i] for i in kept]
    assert stepper.memory.capacity < 1500  # the slots of rows that left were used again


def textbook_beam(network, source, cap, beam, alpha):
    live, finished = [(0.0, [START])], []
    for length in range(1, cap + 1):
        extensions = [
            (score + gain, [*tokens, token])
            for score, tokens in live
            for token, gain in enumerate(next_logits(network, source, tokens).log_softmax(0).tolist())
        ]
        best = sorted(extensions, reverse=True)[: 2 * beam if beam > 1 else 1]
        finished += [(score / ((5 + length) / 6) ** alpha, tokens[1:-1]) for score, tokens in best if tokens[-1] == END]
        live = [(score, tokens) for score, tokens in best if tokens[-1] != END][:beam]
        if finished and (not live or live[0][0] / ((5 + min(length + HORIZON, cap)) / 6) ** alpha <= max(finished)[0]):
            break
    return max(finished)[1] if finished else live[0][1][1:]


@pytest.mark.parametrize(("beam", "alpha"), [(1, 0.6), (2, 2.0), (4, 0.6), (12, 1.5)])
def test_batched_search_equals_the_textbook_one(either_path, random_network, beam, alpha):
    network, rng = random_network(vocab_size=9, tie_embeddings=False, seed=beam), random.Random(beam)
    sources = [rng.choices(range(9), k=rng.randint(1, 6)) for _ in range(5)]
    caps, config = np.array([6, 1, 4, 7, 5]), DecodingConfig(beam=beam, length_penalty=alpha)
    found = beam_search(Stepper(network), Ragged.of(sources), caps, RULES, config)
    expected = [textbook_beam(network, source, cap, beam, alpha) for source, cap in zip(sources, caps, strict=True)]
    assert [hypothesis.tokens for hypothesis in found] == expected


def test_constraints_and_the_length_cap(either_path, random_network):
    def search(allowed, shortest):
        rules = Rules(START, END, [token for token in range(23) if token not in allowed], shortest)
        stepper = Stepper(random_network())
        return beam_search(stepper, Ragged.of([[4, 5]]), np.array([5]), rules, DecodingConfig())[0]

    endless = search([7], 0)
    assert (endless.tokens, endless.finished) == ([7] * 5, False)
    ending = search([7, END], 3)
    assert ending.finished
    assert ending.tokens in ([7] * 3, [7] * 4)


@pytest.mark.parametrize("seed", range(12))
def test_a_step_equals_its_definition_with_ties_bans_and_priorities(seed):
    kernels = choose(Hardware(device="cpu", precision="fp32")).ready()
    rng, beam = np.random.default_rng(seed), 1 + seed % 4
    caps, penalties = rng.integers(1, 12, 9), np.linspace(1, 3, 12, dtype=np.float32)
    ours, defined = (ops.Beams(caps, penalties, beam, RULES) for _ in range(2))
    while rows := ours.live.stop - ours.live.start:
        gains = torch.from_numpy(rng.choice(np.float32([-0.25, -0.5, -1, -3, -np.inf]), (rows, 5)))
        ids = torch.from_numpy(rng.integers(END, 20, (rows, 5)))
        priorities = torch.from_numpy(rng.permutation(rows * 5)).float() if seed % 3 == 0 else None
        plain_extension(defined, gains, ids, priorities)
        with kernels.running():
            ops.extend_beams(ours, gains, ids, priorities)
        assert np.array_equal(ours.front, defined.front)
        for name in "parents", "tokens", "scores":
            assert np.array_equal(*(getattr(beams, name)[: ours.live.stop] for beams in (ours, defined)))


@pytest.mark.parametrize("seed", range(12))
def test_offers_equal_their_definition_with_ties_and_ordered_demands(seed):
    kernels = choose(Hardware(device="cpu", precision="fp32")).ready()
    rng, beam = np.random.default_rng(seed), 3 + seed % 4
    counts = rng.integers(1, 5, 7)
    demands = [Demands(rng.choice(np.arange(5, 15), n, replace=False).tolist(), rng.random(n) < 0.5) for n in counts]
    carrying = ops.Carrying(demands, END, range(5, 10))
    beams = ops.Beams(np.full(7, 9), np.ones(10, np.float32), beam, RULES)
    while rows := beams.live.stop - beams.live.start:
        logits = torch.from_numpy(rng.choice(np.float32([0, -0.5, -1, -3, -np.inf]), (rows, 23)))
        gains, ids = logits.topk(2 * beam)
        with kernels.running():
            ours = ops.offers(carrying, beams, logits, gains, ids)
        defined = plain_offers(carrying, beams, logits, gains, ids)
        possible = np.isfinite(defined[0]).ravel()
        assert np.array_equal(ours[0], defined[0]) and np.array_equal(ours[1], defined[1])
        assert np.array_equal(ours[2][possible], defined[2][possible])
        ops.extend_beams(beams, *ours)
    assert beams.length > counts.max()


@pytest.mark.parametrize(("threads", "beam", "shortest"), [(1, 4, 0), (2, 1, 70), (3, 5, 40)])
def test_steps_without_python_equal_those_with_it(monkeypatch, threads, beam, shortest):
    """Many rows and long outputs make the buffers and the cache grow on the way."""
    rng, words = random.Random(beam), ["the", "one", "of", "it", "on", "at", "is", "{two}", "%s"]
    texts = [" ".join(rng.choices(words, k=rng.randint(1, 9))) for _ in range(70)]

    def translated():
        model = loomlet.load(Path(__file__).parents[1] / "store/format_1_carrying", threads=threads, device="cpu")
        if not model.engine.replays:
            pytest.skip("needs the int8 kernels")
        return [model.translations(some, beam=beam, min_tokens=shortest) for some in (texts[:1], texts, texts[:20])]

    ahead, calls = translated(), []
    monkeypatch.setattr(Stepper, "run_ahead", lambda *_: calls.append(1))
    assert translated() == ahead and calls
