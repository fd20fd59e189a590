import csv
import json
import os
import subprocess
import sys
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest

import loomlet
from loomlet.progress import progress


def test_train_counts_what_it_skips_and_prints_one_object(command, tmp_path, pairs, write_pairs):
    files = write_pairs(tmp_path, [*pairs[:100], ("", "empty"), ("Wort " * 300, "long")])
    out, messages = command("train", "translate", *files, "--out", tmp_path / "m", "--steps", 3, "--json")
    summary = json.loads(out)
    assert summary["steps"] == 3
    assert summary.keys() >= {"seconds", "tokens_per_second"}
    assert summary["valid"].keys() == {"bleu", "chrf", "signature", "loss", "examples"}
    assert "1 with an empty side, 1 longer than 256 tokens" in messages
    assert "\x1b" not in messages


def test_translate_keeps_lines_aligned(command, trained, pairs):
    first, second = pairs[0][0], pairs[1][0]
    text = f"\ufeff{first}\r\n\r\n{second.replace(' ', chr(0x2028), 1)}\n  \n{first.replace(' ', chr(13), 1)}"
    a, b = loomlet.load(trained).translate([first, second])
    assert command("translate", trained, stdin=text.encode())[0] == f"{a}\n\n{b}\n  \n{a}\n"


def test_a_pipe_gets_each_answer_at_once(trained, pairs):
    arguments = [sys.executable, "-m", "loomlet", "translate", trained, "--json", "--beam", "1"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for source, _ in pairs[:2]:
            process.stdin.write(f"{source}\n".encode())
            assert json.loads(process.stdout.readline()).keys() == {"text", "confidence", "flags"}
    assert process.returncode == 0


def test_out_follows_its_suffix_and_is_never_the_input(command, trained, tmp_path):
    source = tmp_path / "in.txt"
    source.write_text('=1+1\nJa, "drei"\n')
    command("translate", trained, source, "--out", tmp_path / "out.csv")
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows] == ["source", "'=1+1", 'Ja, "drei"']
    assert "is the input" in command("translate", trained, source, "--out", source, status=2)[1]
    assert source.read_text() == '=1+1\nJa, "drei"\n'


def test_evaluate_shows_examples_as_inert_text(command, trained, tmp_path, pairs, write_pairs):
    files = write_pairs(tmp_path, [*pairs[:9], ("drei", "\x1b[2J[bold]three")])
    out = command("evaluate", trained, *files, "--examples", 1, "--bleu-tokenize", "none")[0]
    assert "\\x1b[2J[bold]three" in out
    assert "on 10 pairs\nnrefs:1|case:mixed|eff:no|tok:none" in out


def test_info_gives_reasons(command, trained):
    facts = json.loads(command("info", trained, "--json", "--threads", 1, "--device", "cpu")[0])
    assert (facts["path"], facts["threads"], facts["why"]["threads"], facts["width"]) == (
        "kernels",
        1,
        "as asked",
        64,
    )


def test_demo(command):
    out = command("demo", "--minutes", 0.05)[0]
    assert out.count("reference") == 5
    assert "on 500 pairs" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train translat a b", "Did you mean translate?"),
        ("train translate", "no data"),
        ("train translate a b --steps 1 --minutes 1", "one budget"),
        ("train translate a b --set model.widht=1", "model.width"),
        ("train translate a b --precision int4", "'auto', 'int8', 'int16', 'bf16' or 'fp32'"),
        ("train translate missing.de missing.en", "missing.de"),
        ("train lm a --valid b c", "Is c for validation or training?"),
        ("train lm --valid dev1 dev2 train", "Is dev2 for validation or training?"),
        ("train lm --valid dev/a dev/b train", "Is dev/b for validation or training?"),
        ("train lm --valid d/a d/b more", "Is d/b for validation or training?"),
        ("train lm --valid d/dev d/train more", "does not exist"),
        ("translate nowhere", "not a model folder"),
    ],
)
def test_a_mistake_is_one_message(command, tmp_path, arguments, message):
    out, error = command(*arguments.split(), "--out", tmp_path / "out", status=2)
    assert message in error
    assert (out, error.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])


def test_help_imports_nothing_heavy():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "loomlet", "--help"], capture_output=True, text=True
    )
    assert "translate" in trace.stdout
    assert not [name for name in ("torch", "numpy", "pydantic", "msgspec") if name in trace.stderr]


def test_a_program_may_set_up_the_log_once_it_has_the_library():
    code = """import logging, loomlet, loomlet.messages
loomlet.load
logging.getLogger("loomlet").handlers.clear()
logging.getLogger("loomlet").propagate = True
logging.basicConfig(format="mine: %(message)s")
loomlet.messages.log.warning("said")"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == "mine: said\n"


def test_a_bar_appears_on_a_terminal_before_any_work_is_reported(monkeypatch):
    appeared = threading.Event()
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("loomlet.progress._bar", lambda _: nullcontext(appeared.set()))
    with progress("Translating"):
        assert appeared.wait(30)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_threads_also_bounds_the_tokenizer(trained, pairs):
    def count(pool):
        arguments = [sys.executable, "-m", "loomlet", "translate", trained, "--threads", "1"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen(arguments, env=os.environ | {"RAYON_NUM_THREADS": pool}, **pipes) as process:
            process.stdin.write("".join(f"{source}\n" for source, _ in pairs[:100]).encode())
            assert all(process.stdout.readline() for _ in range(100))
            return len(list(Path(f"/proc/{process.pid}/task").iterdir()))

    assert count("16") < count("1") + 8
