"""Training speed of Loomlet against eole, on one translator: 3+3 blocks of width 256, Multi30k de→en.

    python -m venv .venv-peers
    .venv-peers/bin/pip install -r benchmarks/peers.txt    # on Linux, read that file's header first
    python benchmarks/train_speed.py MULTI30K_FOLDER [--eole PYTHON] [--precision bf16|fp32]

eole gets its fast settings: pure bf16, batches sorted by length, text tokenised beforehand, no
gradient clipping and no attention statistics. Its start-up and first steps are not timed. One cost has
no switch of its own: its one dropout rate also applies twice inside each feed-forward.
"""

import json
import re
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from harness import Speed, alternate, argument_parser, read_lines, run, time_loomlet

LAYERS, WIDTH, FFN_WIDTH, HEADS, DROPOUT = 3, 256, 1024, 4, 0.1
VOCAB_SIZE, BATCH_TOKENS = 8000, 2048
UNTIMED_STEPS = 5

LOOMLET_SETTINGS = {
    "model.layers": LAYERS,
    "model.decoder_layers": LAYERS,
    "model.width": WIDTH,
    "model.ffn_width": FFN_WIDTH,
    "model.heads": HEADS,
    "model.dropout": DROPOUT,
    "tokenizer.vocab_size": VOCAB_SIZE,
    "batch.tokens": BATCH_TOKENS,
    "optimizer.name": "adam",
    "loss.consistency": 0,
}

# Runs in eole's Python, which has SentencePiece: learns joint BPE pieces and splits both sides.
TOKENIZE = f"""
from pathlib import Path
import sentencepiece

sentencepiece.SentencePieceTrainer.train(
    input="text.de,text.en", model_prefix="bpe", model_type="bpe",
    vocab_size={VOCAB_SIZE}, character_coverage=1.0, pad_id=3, pad_piece="<blank>",
)
bpe = sentencepiece.SentencePieceProcessor(model_file="bpe.model")
Path("vocab").write_text("\\n".join(map(bpe.id_to_piece, range({VOCAB_SIZE}))), "utf-8")
for language in ("de", "en"):
    sentences = bpe.encode(Path("text." + language).read_text("utf-8").split("\\n"), out_type=str)
    Path("pieces." + language).write_text("\\n".join(map(" ".join, sentences)), "utf-8")
"""

# One step of eole's log, "bsz: source/target/sentences; source/target tok/s". Padding is not counted.
STEP_REPORT = re.compile(r"bsz: *\d+/ *(\d+)/ *\d+; *\d+/ *(\d+) tok/s")


def eole_config(steps: int, precision: str) -> dict[str, Any]:
    return {
        "data": {"multi30k": {"path_src": "pieces.de", "path_tgt": "pieces.en"}},
        "src_vocab": "vocab",
        "share_vocab": True,
        "seed": 1,
        "report_every": 1,
        "model": {
            "architecture": "transformer",  # pre-norm, ReLU, sinusoidal positions
            "layers": LAYERS,
            "hidden_size": WIDTH,
            "transformer_ff": FFN_WIDTH,
            "heads": HEADS,
            "embeddings": {"word_vec_size": WIDTH},
            "share_embeddings": True,
            "share_decoder_embeddings": True,
        },
        "training": {
            "model_path": "model",
            "train_steps": UNTIMED_STEPS + steps,
            "compute_dtype": precision,
            "use_amp": precision == "fp32",  # off is pure bf16; in fp32, on only selects PyTorch's Adam
            "self_attn_backend": "pytorch",
            "batch_type": "tokens",
            "batch_size": BATCH_TOKENS * 7 // 6,  # eole counts padding, which fills about a seventh
            "normalization": "tokens",
            "bucket_size": 29_000,  # the whole corpus is sorted at once, before the first step
            "num_workers": 0,  # no loader process to compete for the cores
            "optim": "adam",
            "learning_rate": 5e-4,
            "max_grad_norm": 0,
            "param_init_method": "xavier_uniform",
            "dropout": [DROPOUT],
            "attention_dropout": [0.0],
            "label_smoothing": 0.1,
            "log_attention_entropy": False,
        },
    }


def prepare_eole(python: Path, folder: Path, data: Path, config: dict[str, Any], threads: int) -> None:
    for language in ("de", "en"):
        text = "\n".join(read_lines(data / f"train.{language}.gz"))
        (folder / f"text.{language}").write_text(text, "utf-8")
    run(python, "-c", TOKENIZE, threads=threads, folder=folder)
    (folder / "config.yaml").write_text(json.dumps(config), "utf-8")  # JSON is valid YAML


def time_eole(python: Path, folder: Path, threads: int) -> Speed:
    log = run(python, "-m", "eole.bin.main", "train", "-config", "config.yaml", threads=threads, folder=folder)
    reports = STEP_REPORT.findall(log.stdout + log.stderr)[UNTIMED_STEPS:]
    if not reports:
        sys.exit(f"Found no training steps in eole's log; is it the version in peers.txt?\n{log.stderr}")
    tokens = [int(count) for count, _ in reports]
    seconds = sum(int(count) / int(rate) for count, rate in reports)
    return Speed(sum(tokens) / seconds, statistics.mean(tokens))


def main() -> None:
    parser = argument_parser(__doc__, steps=40)
    peers = Path(__file__).parent.parent / ".venv-peers/bin/python"
    parser.add_argument("--eole", type=Path, default=peers, metavar="PYTHON", help="a Python that has eole")
    parser.add_argument("--precision", choices=["bf16", "fp32"], default="bf16", help="for both sides")
    args = parser.parse_args()
    python = args.eole.absolute()  # not resolved: following the link would leave the environment
    if not python.is_file():
        parser.error(f"{python} does not exist; install benchmarks/peers.txt there, or give --eole")

    options = [word for key, value in LOOMLET_SETTINGS.items() for word in ("--set", f"{key}={value}")]
    options += ["--precision", args.precision]
    loomlet = partial(time_loomlet, "translate", args.data, *options, steps=args.steps, threads=args.threads)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare_eole(python, folder, args.data, eole_config(args.steps, args.precision), args.threads)
        alternate(loomlet, partial(time_eole, python, folder, args.threads), "eole", args.rounds)


if __name__ == "__main__":
    main()
