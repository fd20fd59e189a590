"""CTranslate2 in int8. It sorts translations and prompts by length, and shares the batches among its workers.

Tuning also tries two things that it does only when its environment asks: AVX-512 kernels, and MKL's packed products.
Its plain int8 damages GPT-2, so its continuations soon part from the others'. They cost the same to write.
"""

import os
from pathlib import Path

import ctranslate2
import numpy as np
from job import BEAM, TOP_K, Job
from safetensors import safe_open

from . import Options, Run
from .shared import batch_options, copy_tokenizers, decode, encoder, tokenizer_in, worker_counts

HEAD = "head.npz"  # CTranslate2's BERT ends at the pooler


def options(job: Job) -> Options:
    found: Options = {"workers": worker_counts(job), "packed_mkl": [False, True]}
    if not job.avx2 and "avx512bw" in Path("/proc/cpuinfo").read_text():
        found["avx512"] = [False, True]
    if job.task == "translate" and not job.singly:
        found["batch"] = [16, 4, 8, 32, 64]
    return found | (batch_options(job) if job.task in ("predict", "embed") else {})


def convert(job: Job, source: Path, out: Path) -> None:
    if job.task == "translate":
        import loomlet.api.export

        loomlet.api.export.export(source, "ctranslate2", out)
    else:
        ctranslate2.converters.TransformersConverter(str(source)).convert(str(out), quantization="int8")
    if job.task == "predict":
        with safe_open(source / "model.safetensors", "numpy") as weights:
            np.savez(out / HEAD, **{name: weights.get_tensor(f"classifier.{name}") for name in ("weight", "bias")})
    copy_tokenizers(source, out)


def load(job: Job, folder: Path, workers: int, packed_mkl: bool, avx512: bool = False, **batching: int) -> Run:
    if packed_mkl:
        os.environ |= {"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "1"}
    if avx512 or job.avx2:
        os.environ["CT2_FORCE_CPU_ISA"] = "AVX2" if job.avx2 else "AVX512"
    kind, wrap = {
        "translate": (ctranslate2.Translator, _translator),
        "generate": (ctranslate2.Generator, _generator),
        "predict": (ctranslate2.Encoder, _encoder),
        "embed": (ctranslate2.Encoder, _encoder),
    }[job.task]
    model = kind(str(folder), compute_type="int8", inter_threads=workers, intra_threads=job.threads // workers)
    return wrap(model, job, folder, workers, **batching)


def _translator(model: ctranslate2.Translator, job: Job, folder: Path, workers: int, batch: int = 1) -> Run:
    target = tokenizer_in(folder)
    source = tokenizer_in(folder, "source_tokenizer.json") if (folder / "source_tokenizer.json").exists() else target
    ids = target.get_vocab()

    def translate(texts: list[str]) -> list[str]:
        pieces = [encoding.tokens for encoding in source.encode_batch(texts, add_special_tokens=False)]
        longest = max(map(len, pieces))
        results = model.translate_batch(
            pieces,
            beam_size=BEAM,
            max_batch_size=batch,
            min_decoding_length=job.tokens or 1,
            max_decoding_length=job.tokens or longest + max(longest, 50),  # Loomlet's cap
        )
        outputs = [[ids[piece] for piece in result.hypotheses[0]] for result in results]
        return [text.strip() for text in decode(target, outputs, job)]

    def translate_articles(texts: list[str]) -> list[str]:
        from sentencex import segment

        articles = [[each for each in map(str.strip, segment("de", text)) if each] for text in texts]
        found = iter(translate([sentence for article in articles for sentence in article]))
        return [" ".join(next(found) for _ in article) for article in articles]

    return translate_articles if job.split else translate


def _generator(model: ctranslate2.Generator, job: Job, folder: Path, workers: int) -> Run:
    tokenizer = tokenizer_in(folder)
    ctranslate2.set_random_seed(0)

    def generate(prompts: list[str]) -> list[str]:
        results = model.generate_batch(
            [encoding.tokens for encoding in tokenizer.encode_batch(prompts)],
            max_batch_size=-(-len(prompts) // workers),
            min_length=job.tokens,
            max_length=job.tokens,
            sampling_topk=TOP_K if job.sample else 1,
            include_prompt_in_result=False,  # reads the prompt in one pass
        )
        return decode(tokenizer, [result.sequences_ids[0] for result in results], job)

    return generate


def _encoder(model: ctranslate2.Encoder, job: Job, folder: Path, workers: int, batch_tokens: int = 1) -> Run:
    head = dict(np.load(folder / HEAD)) if job.task == "predict" else None

    def forward(batch: list[list[int]]) -> np.ndarray:
        if head is None:
            return np.array(model.forward_batch(batch).last_hidden_state)
        pooled = np.array(model.forward_batch(batch).pooler_output)
        return np.einsum("bd,cd->bc", pooled, head["weight"]) + head["bias"]  # `@` would wake BLAS's threads

    return encoder(folder, [forward] * workers, batch_tokens)
