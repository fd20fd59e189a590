"""The families that load, as tables from our names to theirs."""

from copy import replace

from loomlet.config.schema import Settings

from ..naming import Source, Table
from .family import ACTIVATIONS, Family, Head, unsupported

LEARNED = {"positions": "learned", "scale_embeddings": False}
TOKEN_HEADS = {"tag": Head({"out": "classifier"}), "answer": Head({"out": "qa_outputs"})}
GPT_HEADS = {"lm": Head({}), "classify": Head({"out.weight": "score.weight", "out": Source("score", optional=True)})}
GPT_KEYS = {
    "width": ("n_embd", 768),
    "heads": ("n_head", 12),
    "layers": ("n_layer", 12),
    "norm_eps": ("layer_norm_epsilon", 1e-5),
    "dropout": ("resid_pdrop", 0.1),
    "attention_dropout": ("attn_pdrop", 0.1),
}
GPT_PRODUCTS: Table = {
    "attention.qkv": Source("{block}.attn.c_attn", transposed=True),
    "attention.out": Source("{block}.attn.c_proj", transposed=True),
    "ffn.up": Source("{block}.mlp.c_fc", transposed=True),
    "ffn.down": Source("{block}.mlp.c_proj", transposed=True),
}

GPT = Family(
    keys=GPT_KEYS | {"max_positions": ("n_positions", 512), "activation": ("afn", "gelu")},
    fixed=LEARNED,
    activations=ACTIVATIONS | {"gelu": "gelu_tanh"},
    causal=True,
    tokenizer="gpt",
    prefix="transformer.",
    embeddings="tokens_embed.weight",
    output="lm_head.weight",
    names={"stack.positions": "positions_embed.weight"},
    blocks={"stack": ("h", GPT_PRODUCTS | {"after_attention": "{block}.ln_1", "after_ffn": "{block}.ln_2"})},
    heads=GPT_HEADS,
    unused=r"h\.\d+\.attn\.(masked_)?bias|position_ids|multiple_choice_head\..*",
)

GPT2 = replace(
    GPT,
    keys=GPT_KEYS
    | {
        "max_positions": ("n_positions", 1024),
        "activation": ("activation_function", "gelu_new"),
        "ffn_width": ("n_inner", None),
    },
    fixed=LEARNED | {"norm_first": True},
    required={"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False},
    activations=ACTIVATIONS,
    tokenizer="gpt2",
    embeddings="wte.weight",
    names={"stack.positions": "wpe.weight", "stack.first_norm": "h.0.ln_1", "final_norm": "ln_f"},
    blocks={"stack": ("h", GPT_PRODUCTS | {"after_attention": "{block}.ln_2", "after_ffn": "{next}.ln_1"})},
    heads=GPT_HEADS | TOKEN_HEADS,
)

BERT_BLOCK: Table = {
    "attention.qkv": "{block}.attention.self.query {block}.attention.self.key {block}.attention.self.value",
    "attention.out": "{block}.attention.output.dense",
    "after_attention": "{block}.attention.output.LayerNorm",
    "ffn.up": "{block}.intermediate.dense",
    "ffn.down": "{block}.output.dense",
    "after_ffn": "{block}.output.LayerNorm",
}
BERT = Family(
    keys={
        "width": ("hidden_size", 768),
        "heads": ("num_attention_heads", 12),
        "ffn_width": ("intermediate_size", 3072),
        "layers": ("num_hidden_layers", 12),
        "activation": ("hidden_act", "gelu"),
        "norm_eps": ("layer_norm_eps", 1e-12),
        "max_positions": ("max_position_embeddings", 512),
        "segments": ("type_vocab_size", 2),
        "dropout": ("hidden_dropout_prob", 0.1),
        "attention_dropout": ("attention_probs_dropout_prob", 0.1),
    },
    fixed=LEARNED | {"embedding_norm": True},
    required={"position_embedding_type": "absolute", "is_decoder": False},
    tokenizer="wordpiece",
    prefix="bert.",
    embeddings="embeddings.word_embeddings.weight",
    output="cls.predictions.decoder.weight",
    names={
        "stack.positions": "embeddings.position_embeddings.weight",
        "stack.segments": "embeddings.token_type_embeddings.weight",
        "stack.embedding_norm": "embeddings.LayerNorm",
    },
    blocks={"stack": ("encoder.layer", BERT_BLOCK)},
    heads={
        "masked_lm": Head(
            {
                "dense": "cls.predictions.transform.dense",
                "norm": "cls.predictions.transform.LayerNorm",
                "output_bias": "cls.predictions.decoder.bias|cls.predictions.bias",
            }
        ),
        "next_sentence": Head({"dense": "pooler.dense", "out": "cls.seq_relationship"}, "tanh"),
        "classify": Head({"dense": "pooler.dense", "out": "classifier"}, "tanh"),
        **TOKEN_HEADS,
    },
    unused=r"embeddings\.(position|token_type)_ids|(pooler|cls|lm_head)\..*",  # pre-training's heads outlive it
)

ROBERTA = replace(
    BERT,
    padded_positions=True,
    tokenizer="roberta",
    prefix="roberta.",
    output="lm_head.decoder.weight",
    heads={
        "masked_lm": Head(
            {"dense": "lm_head.dense", "norm": "lm_head.layer_norm", "output_bias": "lm_head.decoder.bias|lm_head.bias"}
        ),
        "classify": Head({"dense": "classifier.dense", "out": "classifier.out_proj"}, "tanh"),
        **TOKEN_HEADS,
    },
)

DISTILBERT_BLOCK: Table = {
    "attention.qkv": "{block}.attention.q_lin {block}.attention.k_lin {block}.attention.v_lin",
    "attention.out": "{block}.attention.out_lin",
    "after_attention": "{block}.sa_layer_norm",
    "ffn.up": "{block}.ffn.lin1",
    "ffn.down": "{block}.ffn.lin2",
    "after_ffn": "{block}.output_layer_norm",
}
DISTILBERT = replace(
    BERT,
    keys={
        "width": ("dim", 768),
        "heads": ("n_heads", 12),
        "ffn_width": ("hidden_dim", 3072),
        "layers": ("n_layers", 6),
        "activation": ("activation", "gelu"),
        "max_positions": ("max_position_embeddings", 512),
        "dropout": ("dropout", 0.1),
        "attention_dropout": ("attention_dropout", 0.1),
    },
    fixed=BERT.fixed | {"norm_eps": 1e-12},
    prefix="distilbert.",
    output="vocab_projector.weight",
    blocks={"stack": ("transformer.layer", DISTILBERT_BLOCK)},
    heads={
        "masked_lm": Head(
            {"dense": "vocab_transform", "norm": "vocab_layer_norm", "output_bias": "vocab_projector.bias"}
        ),
        "classify": Head({"dense": "pre_classifier", "out": "classifier"}, "relu"),
        **TOKEN_HEADS,
    },
    unused=r"embeddings\.position_ids|vocab_.*",
)

MARIAN_BLOCK: Table = {
    "attention.qkv": "{block}.self_attn.q_proj {block}.self_attn.k_proj {block}.self_attn.v_proj",
    "attention.out": "{block}.self_attn.out_proj",
    "after_attention": "{block}.self_attn_layer_norm",
    "cross.q": "{block}.encoder_attn.q_proj",
    "cross.kv": "{block}.encoder_attn.k_proj {block}.encoder_attn.v_proj",
    "cross.out": "{block}.encoder_attn.out_proj",
    "after_cross": "{block}.encoder_attn_layer_norm",
    "ffn.up": "{block}.fc1",
    "ffn.down": "{block}.fc2",
    "after_ffn": "{block}.final_layer_norm",
}
MARIAN = Family(
    keys={
        "width": ("d_model", 1024),
        "heads": ("encoder_attention_heads", 16),
        "ffn_width": ("encoder_ffn_dim", 4096),
        "layers": ("encoder_layers", 12),
        "decoder_layers": ("decoder_layers", 12),
        "activation": ("activation_function", "gelu"),
        "max_positions": ("max_position_embeddings", 1024),
        "scale_embeddings": ("scale_embedding", False),
        "dropout": ("dropout", 0.1),
        "attention_dropout": ("attention_dropout", 0.0),
        "activation_dropout": ("activation_dropout", 0.0),
    },
    fixed={"positions": "sinusoidal_halves", "output_bias": True},
    required={
        "normalize_before": False,
        "normalize_embedding": False,
        "add_final_layer_norm": False,
        "static_position_embeddings": True,
        "is_encoder_decoder": True,
    },
    tokenizer="marian",
    prefix="model.",
    embeddings="shared.weight|encoder.embed_tokens.weight|decoder.embed_tokens.weight",
    output="lm_head.weight",
    names={
        "embeddings.source": "encoder.embed_tokens.weight|shared.weight",
        "embeddings.target": "decoder.embed_tokens.weight|shared.weight",
        "output_bias": Source("final_logits_bias", row=True, optional=True),
    },
    blocks={"encoder": ("encoder.layers", MARIAN_BLOCK), "decoder": ("decoder.layers", MARIAN_BLOCK)},
    unused=r"(en|de)coder\.(embed_positions\.weight|version)",
)

FAMILIES = {
    "gpt2": GPT2,
    "openai-gpt": GPT,
    "bert": BERT,
    "distilbert": DISTILBERT,
    "roberta": ROBERTA,
    "xlm-roberta": ROBERTA,
    "marian": MARIAN,
}


def family_of(settings: Settings, origin: object) -> Family:
    name = settings.get("model_type")
    if not isinstance(name, str) or name not in FAMILIES:
        raise unsupported(origin, "model_type", name, ", ".join(FAMILIES))
    return FAMILIES[name]
