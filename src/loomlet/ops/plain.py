"""Every operation in plain PyTorch. These define the kernels, and run wherever there are none."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from loomlet.packing import Pack, Reach

from .beams import ban as ban
from .beams import extend_beams as extend_beams
from .carrying import offers as offers
from .dropout import Dropout
from .engines import engine
from .quantised import Quantised
from .quantising import rotate, rounded, unpacked
from .rules import AdamRule, Move, Tensors

_ACTIVATE: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: lambda x: x,
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "swish": F.silu,
    "tanh": torch.tanh,
}


def working_dtype() -> torch.dtype:
    return engine().dtype


def embed(ids: Tensor, table: Tensor, scale: float, onto: Tensor | None) -> Tensor:
    return F.embedding(ids, table).float() * scale + (0 if onto is None else onto)


def drop(x: Tensor, dropout: Dropout) -> Tensor:
    if not dropout.rate:
        return x
    row, column = (torch.arange(n, device=x.device) for n in x.shape)
    return (x * dropout.factors(row[:, None], column)).to(x.dtype)


def add_norm(stream: Tensor | None, branch: Tensor, gain: Tensor, bias: Tensor, eps: float, dropout: Dropout,
             norm_first: bool) -> tuple[Tensor, Tensor]:  # fmt: skip
    summed = drop(branch.float(), dropout) + (0 if stream is None else stream)
    normed = F.layer_norm(summed, gain.shape, gain, bias, eps)
    return summed if norm_first else normed, normed.to(working_dtype())


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, fp32: bool, activation: str | None) -> Tensor:
    working = working_dtype()
    sums = F.linear(x.to(working), weight.to(working), None if bias is None else bias.to(working))
    return _ACTIVATE[activation](sums).to(torch.float32 if fp32 else working)


def integer_linear(x: Tensor, layer: Quantised, fp32: bool, activation: str | None) -> Tensor:
    """PyTorch's integer product is a slow loop on most processors, and fp32 adds 1,024 such products exactly."""
    numbers, scales = rounded(rotate(x.float() * layer.factors + layer.offsets))
    sums = torch.zeros(len(x), len(layer.scales), dtype=torch.int32)
    for first in range(0, sums.shape[1], 512):
        weights = unpacked(layer, first, first + 512).float()
        for left, right in zip(numbers.split(1024, 1), weights.split(1024, 1), strict=True):
            sums[:, first : first + 512] += (left @ right.T).int()
    out = _ACTIVATE[activation]((sums * scales * layer.scales + layer.bias)[:, : layer.outputs])
    return out if fp32 else out.to(working_dtype())


def feed_forward(
    x: Tensor, up: Tensor, up_bias: Tensor, down: Tensor, down_bias: Tensor, activation: str, dropout: Dropout
) -> Tensor:
    hidden = linear(x, up, up_bias, False, activation)
    return linear(drop(hidden, dropout), down, down_bias, False, None)


def repeated(weight: Tensor, bias: Tensor, activation: str | None) -> Callable[[Tensor], Tensor]:
    return lambda x: linear(x, weight, bias, False, activation)


def cell(kind: str, inputs: Tensor, hidden: Tensor, state: Tensor, clip: float) -> tuple[Tensor, Tensor]:
    if kind == "lstm":
        write, hold, news, show = (inputs.float() + hidden).chunk(4, 1)
        state = (hold.sigmoid() * state + write.sigmoid() * news.tanh()).clamp(-clip, clip)
        return (show.sigmoid() * state.tanh()).to(working_dtype()), state
    (r, z, news), (hidden_r, hidden_z, recalled) = inputs.float().chunk(3, 1), hidden.chunk(3, 1)
    state = (news + (r + hidden_r).sigmoid() * recalled).tanh().lerp(state, (z + hidden_z).sigmoid())
    return state.to(working_dtype()), state


def _padded(pack: Pack) -> tuple[Tensor, Tensor]:
    """The token at each [B, longest] place, and whether the place is inside its sequence."""
    places = torch.arange(pack.longest, device=pack.offsets.device)
    inside = places < pack.lengths[:, None]
    return (pack.offsets[:-1, None] + places) * inside, inside


def _weights_and_values(q: Tensor, kv: Tensor, visible: Tensor, heads: int) -> tuple[Tensor, Tensor]:
    """From padded queries [B, Q, D], keys and values [B, K, 2D] and a mask [B, Q or 1, K]."""
    q, k, v = (x.float().unflatten(2, (heads, -1)).transpose(1, 2) for x in (q, *kv.chunk(2, 2)))
    scores = q @ k.mT / q.shape[-1] ** 0.5  # [B, heads, Q, K]
    return scores.masked_fill(~visible[:, None], -torch.inf).softmax(-1), v


def attention_weights(q: Tensor, kv: Tensor, heads: int, causal: bool) -> Tensor:
    """[heads, Q, K] for one sequence, to look at."""
    visible = torch.ones(1, len(q), len(kv), dtype=torch.bool, device=q.device)
    return _weights_and_values(q[None], kv[None], visible.tril() if causal else visible, heads)[0][0]


def attend(
    x: Tensor, pack: Pack, memory: Tensor | None, memory_pack: Pack, heads: int, causal: bool, dropout: Dropout
) -> Tensor:
    q, kv = x.tensor_split([x.shape[1] // 3], 1) if memory is None else (x, memory)
    (queries, is_query), (keys, is_key) = _padded(pack), _padded(memory_pack)
    visible = is_key[:, None].expand(-1, pack.longest, -1)
    weights, v = _weights_and_values(q[queries], kv[keys], visible.tril() if causal else visible, heads)
    if dropout.rate:
        rows = torch.arange(memory_pack.longest * heads, device=x.device).view(-1, heads).T
        weights = weights * dropout.factors(rows[:, None], queries[:, None, :, None])
    return (weights @ v).transpose(1, 2).flatten(2)[is_query].to(x.dtype)


def remember(cache: Tensor, slots: Tensor, qkv: Tensor) -> None:
    cache[slots] = qkv[:, -cache.shape[1] :]


def attend_cached(q: Tensor, cache: Tensor, reach: Reach, heads: int) -> Tensor:
    visible = torch.arange(reach.slots.shape[1], device=q.device) < reach.lengths[:, None]
    kv = cache[reach.slots.where(visible, reach.slots[:, :1])]
    weights, v = _weights_and_values(q[:, None], kv, visible[:, None], heads)
    return (weights @ v).flatten(1).to(q.dtype)


def output_loss(
    x: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, smoothing: float, consistency: float, scale: float
) -> Tensor:
    return scale * logit_loss(linear(x, weight, bias, True, None), labels, smoothing, consistency)


def logit_loss(logits: Tensor, labels: Tensor, smoothing: float, consistency: float) -> Tensor:
    loss = F.cross_entropy(logits, labels, label_smoothing=smoothing, reduction="sum")
    if consistency:
        log_p, log_q = logits.log_softmax(1).chunk(2)
        loss = loss + consistency * ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum()
    return loss


def likeliest(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    scores, ids = logits.log_softmax(1).topk(count)
    return scores, ids


def likelihoods(logits: Tensor, labels: Tensor) -> Tensor:
    return -F.cross_entropy(logits, labels, reduction="none")


def sample(logits: Tensor, draws: Tensor, temperature: float, top_k: int, top_p: float) -> Tensor:
    weights = ((logits - logits.amax(1, keepdim=True)) / temperature).exp()
    ranked = weights.sort(1, descending=True).values
    ranked = ranked * (ranked >= ranked[:, top_k - 1, None])
    needed = ranked.cumsum(1) - ranked < (top_p if top_p < 1 else 2) * ranked.sum(1, keepdim=True)
    least = ranked.where(needed & (ranked > 0), 1.0).amin(1, keepdim=True)
    running = (weights * (weights >= least)).cumsum(1)
    return (running > draws[:, None] * running[:, -1:]).int().argmax(1)


def add_product(addend: Tensor | None, addend_scale: float, a: Tensor, b: Tensor, scale: float) -> Tensor:
    return a @ b * scale if addend is None else torch.baddbmm(addend, a, b, beta=addend_scale, alpha=scale)


def descend(weights: Tensors, averages: Tensors, directions: Tensors, move: Move) -> None:
    torch._foreach_mul_(weights, move.shrink)
    torch._foreach_sub_(weights, directions, alpha=move.rate)
    torch._foreach_lerp_(averages, weights, move.blend)


def adam(weights: Tensors, averages: Tensors, gradients: Tensors, firsts: Tensors, seconds: Tensors, rule: AdamRule,
         move: Move) -> None:  # fmt: skip
    g = torch._foreach_mul(gradients, rule.gradient_scale)
    if rule.penalty:
        torch._foreach_add_(g, weights, alpha=rule.penalty)
    torch._foreach_lerp_(firsts, g, 1 - rule.beta1)
    torch._foreach_mul_(seconds, rule.beta2)
    if rule.use_maximum:
        torch._foreach_maximum_(seconds, torch._foreach_add(torch._foreach_abs(g), rule.eps))
        spreads = tuple(seconds)
    else:
        torch._foreach_addcmul_(seconds, g, g, 1 - rule.beta2)
        spreads = torch._foreach_mul(seconds, rule.second_scale)
        torch._foreach_sqrt_(spreads)
        torch._foreach_add_(spreads, rule.eps)
    del g
    descend(weights, averages, list(torch._foreach_div(firsts, spreads)), move)


def nesterov(gradients: Tensors, momenta: Tensors, gradient_scale: float, beta: float, outs: Tensors) -> None:
    g = torch._foreach_mul(gradients, gradient_scale)
    torch._foreach_mul_(momenta, beta)
    torch._foreach_add_(momenta, g)
    torch._foreach_add_(g, momenta, alpha=beta)
    torch._foreach_copy_(outs, g)


def normalise(matrices: Tensor) -> None:
    matrices.div_(matrices.float().norm(dim=(1, 2), keepdim=True) + 1e-12)


def squared_norm(tensors: Tensors) -> float:
    return float(torch.stack(torch._foreach_norm(tensors)).square().sum())
