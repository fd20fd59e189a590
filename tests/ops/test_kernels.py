"""Each kernel equals its plain twin on seeded random shapes, gradients included."""

import random
from copy import replace

import pytest
import torch

from loomlet import ops
from loomlet.machine import processor
from loomlet.ops.constants import ACTIVATIONS
from loomlet.ops.cpu import loss as cpu_loss
from loomlet.ops.cpu.launch import load_kernels
from loomlet.packing import Pack, Reach

TWIN = ops.Engine()
PRECISIONS = ["fp32", "bf16"] + ["int16"] * processor().int16


@pytest.fixture(params=range(8))
def rng(request):
    torch.manual_seed(request.param)
    return random.Random(request.param)


def engine_for(precision, threads):
    load_kernels()
    bf16, int16 = precision == "bf16", precision == "int16"
    return ops.Engine(bf16=bf16, int16=int16, threads=threads, path="kernels", products="tiles")


@pytest.fixture(params=PRECISIONS)
def tuned(request, rng):
    return engine_for(request.param, rng.choice([1, 2, 3]))


def size(rng, most):
    """Round sizes take the whole-vector code, and the others the edges."""
    return rng.choice([1, rng.randint(2, 20), rng.randint(1, most), rng.randint(1, most), most // 64 * 64 or most])


def assert_near(actual, expected, tuned, slack=1.0):
    tolerance = slack * (2e-2 if tuned.dtype == torch.bfloat16 else 1e-3 if tuned.int16 else 2e-5)
    assert actual.shape == expected.shape
    assert (actual.float() - expected).norm() <= tolerance * (expected.norm() + 0.1 * expected.numel() ** 0.5)


def assert_twins(tuned, operation, *inputs, slack=1.0):
    """The twin runs in fp32, on inputs that bf16 holds exactly."""
    results = []
    for engine in tuned, TWIN:
        leaves = [x.bfloat16().float().requires_grad_() for x in inputs]
        with engine.running(), ops.noise(7):
            outputs = operation(*leaves)
            outputs = outputs if isinstance(outputs, tuple) else (outputs,)
            generator = torch.Generator().manual_seed(0)
            sum((y * torch.randn(y.shape, generator=generator).bfloat16()).sum() for y in outputs).backward()
        results.append([y.detach() for y in outputs] + [x.grad for x in leaves])
    for actual, expected in zip(*results, strict=True):
        assert_near(actual, expected, tuned, slack)


def working(x):
    return x.to(ops.engine().dtype)


@pytest.mark.parametrize("products", ["tiles", "library"])
@pytest.mark.parametrize("cast", [working, torch.Tensor.float])
def test_linear(tuned, rng, products, cast):
    rows, depth, columns = size(rng, 1300), size(rng, 1100), size(rng, 600)
    inputs = torch.randn(rows, depth), torch.randn(columns, depth), torch.randn(columns)
    assert_twins(replace(tuned, products=products), lambda x, w, b: ops.linear(cast(x), w, b), *inputs)


@pytest.mark.parametrize("shape", [(1, 1, 1), (9, 7, 1), (1, 7, 9), (9, 1, 7), (1, 513, 97), (1201, 1027, 1091)])
def test_linear_at_extreme_shapes(shape):
    rows, depth, columns = shape
    inputs = torch.randn(rows, depth), torch.randn(columns, depth), torch.randn(columns)
    for precision in PRECISIONS:
        assert_twins(engine_for(precision, 2), lambda x, w, b: ops.linear(working(x), w, b), *inputs)


@pytest.mark.skipif(not processor().int16, reason="needs AVX2 without AVX-512")
def test_int16_suits_rows_of_any_size_and_cannot_overflow():
    sizes = torch.tensor([0, 1e-12, 1, -1e12, torch.inf])[:, None]
    for pattern in torch.ones(1100), torch.eye(1100)[7]:  # parallel rows give the largest sums
        with engine_for("int16", 2).running():
            found = ops.linear(sizes * pattern, pattern.repeat(100, 1), None)
        torch.testing.assert_close(found[:4], (sizes[:4] * pattern.sum()).expand(4, 100), rtol=1e-3, atol=0)
        assert not found[4].isfinite().any()


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_feed_forward(tuned, rng, activation):
    rows, width, inner, dropout = size(rng, 200), size(rng, 128), size(rng, 600), rng.choice([0, 0.3])
    up, down = torch.randn(inner, width) / width**0.5, torch.randn(width, inner) / inner**0.5
    assert_twins(
        replace(tuned, products=rng.choice(["tiles", "tiles", "library"])),
        lambda x, *weights: ops.feed_forward(working(x), *weights, activation, dropout),
        *(torch.randn(rows, width), up, torch.randn(inner), down, torch.randn(width)),
        slack=30 if tuned.int16 and activation == "relu" else 1,  # rounding moves a few inputs across its kink
    )


@pytest.mark.parametrize("norm_first", [True, False])
def test_add_norm(tuned, rng, norm_first):
    shape, dropout = (size(rng, 200), 3 + size(rng, 200)), rng.choice([0, 0.3])
    branch, affine = torch.randn(shape), torch.randn(2, shape[1])

    def step(branch, gain, bias, stream=None):
        return ops.add_norm(stream, working(branch), gain, bias, 1e-5, dropout, norm_first)

    assert_twins(tuned, step, branch, *affine, torch.randn(shape) + 3)
    assert_twins(tuned, lambda *inputs: step(*inputs)[1], branch, *affine)


def test_embed_and_drop(tuned, rng):
    rows, width, entries = size(rng, 300), size(rng, 130), size(rng, 90)
    ids, positions = torch.randint(entries, (rows,)), torch.randint(9, (rows,))
    tables = torch.randn(entries, width), torch.randn(9, width)
    assert_twins(tuned, lambda e, p: ops.drop(ops.embed(ids, e, 2.5, ops.embed(positions, p)), 0.2), *tables)


@pytest.mark.parametrize("kind", ["self", "causal", "cross"])
def test_attention(tuned, rng, kind):
    heads, dropout, count = rng.choice([1, 3, 4]), rng.choice([0, 0.2]), rng.randint(1, 5)
    width = heads * rng.choice([5, 16, 24, 48, 64, 80])
    pack, other = (Pack.of([size(rng, 130) for _ in range(count)]) for _ in range(2))
    if kind == "cross":
        inputs = torch.randn(len(pack.positions), width), torch.randn(len(other.positions), 2 * width)
        assert_twins(
            tuned,
            lambda q, kv: ops.attend(working(q), pack, heads, dropout, memory=(working(kv), other)),
            *inputs,
        )
    else:
        x = torch.randn(len(pack.positions), 3 * width)
        assert_twins(tuned, lambda x: ops.attend(working(x), pack, heads, dropout, causal=kind == "causal"), x)


def test_attention_at_1024_tokens():
    load_kernels()
    pack, tuned = Pack.of([1024, 3]), ops.Engine(threads=2, path="kernels")
    assert_twins(tuned, lambda x: ops.attend(x, pack, 2, 0.1, causal=True), torch.randn(1027, 3 * 128))


def test_cached_attention(tuned, rng):
    rows, heads, longest = size(rng, 200), rng.choice([1, 3]), size(rng, 50)
    width = heads * rng.choice([4, 32, 40])
    q, cache = torch.randn(rows, 3 * width).bfloat16()[:, :width], torch.randn(99, 2 * width).bfloat16()
    reach = Reach(torch.randint(99, (rows, longest)), torch.randint(1, longest + 1, (rows,)))
    with tuned.running():
        actual = ops.attend_cached(working(q), working(cache), reach, heads)
    assert_near(actual, ops.attend_cached(q.float(), cache.float(), reach, heads), tuned)


@pytest.mark.parametrize("consistency", [0, 1.5])
def test_output_loss(tuned, rng, consistency, monkeypatch):
    monkeypatch.setattr(cpu_loss, "MOST_LOGITS", rng.choice([5000, 1 << 24]))
    rows, width, classes = size(rng, 100), size(rng, 64), 1 + size(rng, 700)
    labels, options = (
        torch.randint(classes, (rows,)).repeat(2),
        {"smoothing": rng.choice([0, 0.1]), "scale": 0.5},
    )
    assert_twins(
        tuned,
        lambda x, w, b: ops.output_loss(working(x), w, b, labels, consistency=consistency, **options),
        *(torch.randn(2 * rows, width), torch.randn(classes, width) / width**0.5, torch.randn(classes)),
    )


@pytest.mark.parametrize(("smoothing", "loss"), [(0, 0.440190), (0.1, 0.590190)])
def test_smoothing_is_as_pytorch_defines_it(smoothing, loss):
    load_kernels()
    with ops.Engine(path="kernels", products="tiles").running():
        logits = torch.tensor([[2.0, 1, 0, -1]])
        assert ops.output_loss(logits, torch.eye(4), None, torch.tensor([0]), smoothing=smoothing) == pytest.approx(
            loss, abs=1e-5
        )


def test_likeliest(tuned, rng):
    logits = 4 * torch.randn(size(rng, 40), 12 + size(rng, 900))
    logits[:, 3] = -torch.inf
    with tuned.running():
        scores, ids = ops.likeliest(logits, 8)
    torch.testing.assert_close((scores, ids), ops.likeliest(logits, 8), atol=1e-4, rtol=0)


def halves(x):
    return list(x.chunk(2))


@pytest.mark.parametrize("use_maximum", [False, True])
def test_optimizer_steps(tuned, rng, use_maximum):
    start, results = torch.randn(5, size(rng, 20000)), []
    rule, move = ops.AdamRule(0.5, 0.01, 0.9, 0.98, 1e-8, use_maximum, 1.3), ops.Move(0.1, 0.99, 0.2)
    for engine in tuned, TWIN:
        weight, average, gradient, first, second = state = start.clone()
        direction = torch.empty_like(weight)
        with engine.running():
            ops.adam(*map(halves, (weight, average, gradient, first, second.abs_())), rule, move)
            ops.nesterov(halves(gradient), halves(first), 0.5, 0.95, halves(direction))
            ops.descend(*map(halves, (weight, average, direction)), move)
            results.append((state, ops.squared_norm([gradient, weight[:7]])))
    torch.testing.assert_close(*results, rtol=1e-5, atol=1e-5)


def test_orthogonalise(tuned, rng):
    x = torch.randn(rng.randint(1, 4), *rng.sample([rng.randint(2, 40), rng.randint(100, 600)], 2))
    with tuned.running():
        actual = ops.orthogonalise(working(x.clone()), 5)
    assert_near(actual, ops.orthogonalise(x, 5), tuned, slack=5)
    singular = torch.linalg.svdvals(actual.float())
    assert 0.6 < singular.min() <= singular.max() < 1.25


def test_dropout_masks_look_independent():
    with ops.noise(1):
        first, second = ((ops.drop(torch.ones(1000, 256), 0.3) == 0).float() for _ in range(2))
    assert first.mean() == pytest.approx(0.3, abs=0.005)
    for other in second, first.roll(1, 0), first.roll(1, 1), first.roll(16, 1):
        assert (first * other).mean() == pytest.approx(0.09, abs=0.003)


@pytest.mark.parametrize(("kind", "gates"), [("lstm", 4), ("gru", 3)])
def test_recurrent_steps(tuned, rng, kind, gates):
    rows, width, clip = size(rng, 70), size(rng, 130), rng.choice([0.9, 1e30])

    def steps(inputs, weight, bias, state):
        hidden, output = ops.repeated(weight / width**0.5, bias, activation), working(state)
        for step in working(inputs).chunk(3):
            output, state = ops.cell(kind, step, hidden(output), state, clip)
        return output, state

    activation, shapes = rng.choice([None, "tanh"]), [(3 * rows, gates * width), (gates * width, width)]
    inputs = *map(torch.randn, shapes), torch.randn(gates * width), torch.randn(rows, width)
    assert_twins(tuned, steps, *inputs, slack=5)
