"""ONNX Runtime: its transformer optimiser, then dynamic int8. Each worker has a session of its own."""

import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from job import Job

from . import Options, Run
from .shared import BERT_INPUTS, Forward, batch_options, bert_inputs, copy_tokenizers, encoder, published, worker_counts

MODEL = "int8.onnx"


def options(job: Job) -> Options:
    return {"workers": worker_counts(job)} | batch_options(job)


def convert(job: Job, source: Path, out: Path) -> None:
    import onnx
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    from loomlet.machine import processor

    out.mkdir()
    plain = out / "fp32.onnx"
    # The optimiser knows the graph that eager attention leaves under the tracing exporter.
    model = published(job, source, attn_implementation="eager")
    torch.onnx.export(
        model,
        tuple(map(torch.from_numpy, bert_inputs([[1, 2, 3], [1, 2]]).values())),
        plain,
        input_names=BERT_INPUTS,
        output_names=["outputs"],
        dynamic_axes={name: {0: "batch", 1: "length"} for name in BERT_INPUTS}
        | {"outputs": {0: "batch"} | ({1: "length"} if job.task == "embed" else {})},
        opset_version=17,
        dynamo=False,
    )
    config = model.model.config
    fused = optimize_model(str(plain), "bert", config.num_attention_heads, config.hidden_size)
    assert fused.is_fully_optimized(), fused.get_fused_operator_statistics()
    fused.save_model_to_file(str(plain))
    quantize_dynamic(
        plain,
        out / MODEL,
        op_types_to_quantize=["Attention", "Gemm", "MatMul"],  # looking up embeddings gains nothing from it
        per_channel=True,
        reduce_range=not processor().vnni,  # or its 16-bit sums overflow
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    plain.unlink()
    copy_tokenizers(source, out)


def load(job: Job, folder: Path, workers: int, batch_tokens: int = 1) -> Run:
    def worker() -> Forward:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = job.threads // workers
        session = onnxruntime.InferenceSession(folder / MODEL, settings, providers=["CPUExecutionProvider"])
        return lambda batch: session.run(None, bert_inputs(batch))[0]

    return encoder(folder, [worker() for _ in range(workers)], batch_tokens)
