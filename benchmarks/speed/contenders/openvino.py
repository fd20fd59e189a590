"""OpenVINO: static int8 by NNCF, the rest in bf16 or fp32; or all in bf16. For throughput, a stream a thread."""

import sys
from pathlib import Path

from job import CALIBRATION, Job

from . import Options, Run
from .shared import Forward, batch_options, bert_inputs, copy_tokenizers, encode, encoder, published, tokenizer_in

sys.modules["openvino_telemetry"] = None  # OpenVINO and NNCF, imported after this, then report no usage

PRECISIONS = {  # the file, and the type of whatever it leaves unquantised
    "int8+bf16": ("int8.xml", "bf16"),
    "int8+fp32": ("int8.xml", "f32"),
    "bf16": ("fp32.xml", "bf16"),
}


def options(job: Job) -> Options:
    hints = ["latency", "throughput"] if job.singly else ["throughput", "latency"]
    return {"precision": ["int8+fp32"] if job.avx2 else list(PRECISIONS), "hint": hints} | batch_options(job)


def convert(job: Job, source: Path, out: Path) -> None:
    import nncf
    import openvino
    import torch

    out.mkdir()
    example = {name: torch.from_numpy(array) for name, array in bert_inputs([[1, 2, 3], [1, 2]]).items()}
    model = openvino.convert_model(published(job, source), example_input=example)
    openvino.save_model(model, out / "fp32.xml", compress_to_fp16=False)
    texts = encode(tokenizer_in(source), (source / CALIBRATION).read_text(encoding="utf-8").splitlines())
    examples = nncf.Dataset([bert_inputs([ids]) for ids in texts])
    quantised = nncf.quantize(model, examples, subset_size=len(texts), model_type=nncf.ModelType.TRANSFORMER)
    openvino.save_model(quantised, out / "int8.xml", compress_to_fp16=False)
    copy_tokenizers(source, out)


def load(job: Job, folder: Path, precision: str, hint: str, batch_tokens: int = 1) -> Run:
    import openvino

    file, rest = PRECISIONS[precision]
    streams = job.threads if hint == "throughput" else 1
    settings = {
        "PERFORMANCE_HINT": hint.upper(),
        "NUM_STREAMS": str(streams),
        "INFERENCE_NUM_THREADS": job.threads,
        "INFERENCE_PRECISION_HINT": rest,
    }
    model = openvino.Core().compile_model(folder / file, "CPU", settings)

    def worker() -> Forward:
        request = model.create_infer_request()
        return lambda batch: request.infer(bert_inputs(batch), share_inputs=True)[0]

    return encoder(folder, [worker() for _ in range(streams)], batch_tokens)
