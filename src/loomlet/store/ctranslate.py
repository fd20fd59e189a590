"""Writing a translator in CTranslate2's format."""

from pathlib import Path
from typing import Any, cast

from ctranslate2 import specs

from loomlet.data.vocabulary import Vocabulary
from loomlet.models.block import Block
from loomlet.models.layers import AddNorm, Linear
from loomlet.models.stack import Stack
from loomlet.models.translator import EncoderDecoder

from .folder import Bundle

ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_tanh": "GELUTanh", "swish": "SWISH"}


def write_ctranslate2(bundle: Bundle, folder: Path) -> None:
    """The network must hold its weights."""
    network, model = bundle.network.to("cpu", learning=False), bundle.config.model
    assert isinstance(network, EncoderDecoder)
    spec = specs.TransformerSpec.from_config(
        (model.layers, model.decoder_layers),
        model.heads,
        pre_norm=model.norm_first,
        activation=specs.Activation[ACTIVATIONS[model.activation]],
        layernorm_embedding=model.embedding_norm,
    )
    _fill_stack(spec.encoder, network.encoder)
    _fill_stack(spec.decoder, network.decoder)
    spec.encoder.embeddings[0].weight = network.table("source").numpy()
    spec.decoder.embeddings.weight = network.table("target").numpy()
    spec.decoder.projection.weight = network.table("output").numpy()
    if network.output_bias is not None:
        spec.decoder.projection.bias = network.output_bias.numpy()

    targets = _tokens(bundle.target, network.vocab_size)
    spec.register_source_vocabulary(_tokens(bundle.source, len(network.table("source"))))
    spec.register_target_vocabulary(targets)
    assert bundle.target.start is not None and bundle.target.end is not None
    spec.config.bos_token = spec.config.decoder_start_token = targets[bundle.target.start]
    spec.config.eos_token = targets[bundle.target.end]
    spec.config.add_source_eos = bool(bundle.source.source([]))
    spec.config.layer_norm_epsilon = model.norm_eps
    spec.config.add_attribute("suppress_sequences", [[targets[token]] for token in bundle.target.unwritable])
    spec.validate()
    spec.optimize()  # stores a tied table once
    spec.save(str(folder))


def _tokens(vocabulary: Vocabulary, rows: int) -> list[str]:
    return [vocabulary.tokenizer.id_to_token(token) or f"<unused {token}>" for token in range(rows)]


def _fill_stack(spec: Any, stack: Stack) -> None:
    positions = stack.positions[stack.config.first_position :]
    spec.position_encodings.encodings = (positions if stack.segments is None else positions + stack.segments[0]).numpy()
    spec.scale_embeddings = stack.config.scale_embeddings
    if stack.embedding_norm:
        _fill_norm(spec.layernorm_embedding, stack.embedding_norm)

    sublayers, norms = [], [stack.first_norm] if stack.first_norm else []
    for layer, block in zip(spec.layer, cast(list[Block], stack.blocks), strict=True):
        _fill_linears(layer.self_attention.linear, [block.attention.qkv, block.attention.out])
        _fill_linears([layer.ffn.linear_0, layer.ffn.linear_1], [block.ffn.up, block.ffn.down])
        if block.cross:
            _fill_linears(layer.attention.linear, [block.cross.q, block.cross.kv, block.cross.out])
            sublayers += [layer.self_attention, layer.attention, layer.ffn]
            norms += [block.after_attention, block.after_cross, block.after_ffn]
        else:
            sublayers += [layer.self_attention, layer.ffn]
            norms += [block.after_attention, block.after_ffn]
    # With pre-norm, each of our norms is the next sublayer's, and the last is the stack's.
    for owner, norm in zip([*sublayers, spec], norms, strict=False):
        _fill_norm(owner.layer_norm, norm)


def _fill_linears(theirs: list[Any], ours: list[Linear]) -> None:
    for spec, linear in zip(theirs, ours, strict=True):
        spec.weight, spec.bias = linear.weight.numpy(), linear.bias.numpy()


def _fill_norm(spec: Any, norm: AddNorm) -> None:
    spec.gamma, spec.beta = norm.gain.numpy(), norm.bias.numpy()
