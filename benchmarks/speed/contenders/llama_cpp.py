"""llama.cpp at Q8_0, through its C API: a bare decoding loop around its own samplers.

Streams share each batch, and the key-value cache is emptied before every call, so no prompt is ever reused.
"""

import math
from pathlib import Path

import llama_cpp as llama
from job import TOP_K, Job

from . import Options, Run
from .shared import copy_tokenizers, decode, encode, tokenizer_in

MODEL = "q8_0.gguf"
STREAMS, BATCH_TOKENS = 16, 1024  # at most


@llama.llama_log_callback
def _silence(*_: object) -> None:
    pass


def options(job: Job) -> Options:
    found: Options = {"flash_attention": [True, False], "cache": ["f16", "f32"], "micro_batch": [512, 128]}
    return found if job.singly else found | {"one_cache": [False, True]}


def convert(job: Job, source: Path, out: Path) -> None:
    from .gguf_file import write_gpt2

    out.mkdir()
    write_gpt2(source, out / MODEL)
    copy_tokenizers(source, out)


def load(job: Job, folder: Path, flash_attention: bool, cache: str, micro_batch: int, one_cache: bool = False) -> Run:
    llama.llama_log_set(_silence, None)
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(bytes(folder / MODEL), llama.llama_model_default_params())
    assert model, f"llama.cpp could not load {folder / MODEL}"
    settings = llama.llama_context_default_params()
    settings.n_threads = settings.n_threads_batch = job.threads
    settings.n_seq_max, settings.n_ctx = (1, 1024) if job.singly else (STREAMS, STREAMS * 256)
    settings.n_batch, settings.n_ubatch = BATCH_TOKENS, micro_batch
    settings.flash_attn_type, settings.kv_unified, settings.no_perf = int(flash_attention), one_cache, True
    settings.type_k = settings.type_v = {"f16": llama.GGML_TYPE_F16, "f32": llama.GGML_TYPE_F32}[cache]
    context = llama.llama_init_from_model(model, settings)
    tokenizer, batch = tokenizer_in(folder), llama.llama_batch_init(BATCH_TOKENS, 0, 1)
    sampler = _sampler(job, tokenizer.get_vocab_size(), tokenizer.token_to_id("<|endoftext|>"))

    def advance(streams: list[list[int]], read: list[int]) -> None:
        """Feed each stream's tokens after the first `read`, and add one more to it."""
        slot, ends = 0, []
        for stream, tokens in enumerate(streams):
            for position in range(read[stream], len(tokens)):
                batch.token[slot], batch.pos[slot], batch.logits[slot] = tokens[position], position, False
                batch.n_seq_id[slot], batch.seq_id[slot][0] = 1, stream
                slot += 1
            batch.logits[slot - 1], read[stream] = True, len(tokens)
            ends.append(slot - 1)
        batch.n_tokens = slot
        if status := llama.llama_decode(context, batch):
            raise RuntimeError(f"llama_decode returned {status}")
        for tokens, end in zip(streams, ends, strict=True):
            tokens.append(llama.llama_sampler_sample(sampler, context, end))

    def generate(prompts: list[str]) -> list[str]:
        llama.llama_memory_clear(llama.llama_get_memory(context), False)
        streams, read = encode(tokenizer, prompts), [0] * len(prompts)
        assert sum(map(len, streams)) <= BATCH_TOKENS
        for _ in range(job.tokens):
            advance(streams, read)
        return decode(tokenizer, [tokens[-job.tokens :] for tokens in streams], job)

    return generate


def _sampler(job: Job, vocab_size: int, end: int) -> object:
    """It never picks the end token, which is how the others are made to write on."""
    ban = (llama.llama_logit_bias * 1)((end, -math.inf))
    steps = [llama.llama_sampler_init_logit_bias(vocab_size, 1, ban)]
    if job.sample:
        steps += [llama.llama_sampler_init_top_k(TOP_K), llama.llama_sampler_init_dist(0)]
    else:
        steps += [llama.llama_sampler_init_greedy()]
    chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
    for step in steps:
        llama.llama_sampler_chain_add(chain, step)
    return chain
