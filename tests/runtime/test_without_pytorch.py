"""Once its weights are prepared, a Transformer runs on a CPU without PyTorch."""

import subprocess
import sys
from pathlib import Path

import pytest

import loomlet
from loomlet.machine import has_gpu_driver, processor

STORED = Path(__file__).parents[1] / "store"
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not processor().avx2 or has_gpu_driver(), reason="needs x86, Linux and no GPU"
)


def printed(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize(
    ("kind", "use"),
    [
        ("carrying", "model.translate(['the <b>it on</b> {two}. Is of', 'one at'], glossary={'one': 'ten'})"),
        ("marian", "model.translate('the it on two')"),
        ("lm", "model.generate('the', max_tokens=4, seed=1, repetition_penalty=2), model.choose('the', ['it', 'on'])"),
        ("masked-lm", "model.embed('the it').tolist(), model.predict('the [MASK]')"),
    ],
)
def test_the_results_are_the_same(kind, use):
    model = loomlet.load(folder := str(STORED / f"format_1_{kind}"))
    code = f"import loomlet, sys; model = loomlet.load({folder!r}); print(({use}), 'torch' in sys.modules)"
    assert printed(code) == f"{eval(use, {'model': model})} False"


def test_a_forked_child_may_go_on_to_use_pytorch():
    loomlet.load(folder := str(STORED / "format_1_masked-lm"), device="cpu")
    code = f"""
import loomlet, os
loomlet.load({folder!r}, device="cpu", threads=2).embed("the it")
if not os.fork():
    import torch
    print(int(torch.ones(1 << 20).sum()), flush=True)
    os._exit(0)
os.wait()"""
    assert printed(code) == str(1 << 20)


def test_a_short_command_imports_no_library_that_it_can_do_without():
    loomlet.load(folder := STORED / "format_1_carrying")
    command = [sys.executable, "-X", "importtime", "-m", "loomlet", "translate", folder]
    trace = subprocess.run(command, input="the it on", capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert imported & {"numpy", "torch", "numba", "pydantic", "rich", "psutil", "logging", "regex"} == {"numpy"}
    assert ("numpy.linalg" in imported) == (sys.version_info < (3, 15))  # from then on, imports are lazy


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_preloading_maps_each_library_and_imports_none():
    code = """import sys, threading
from loomlet.cli.start_up import BINARIES, preload
preload()
for thread in threading.enumerate()[1:]:
    thread.join()
print([(f"/{name}/" in open("/proc/self/maps").read(), name in sys.modules) for name in BINARIES])"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{[(True, False)] * 3}\n"
