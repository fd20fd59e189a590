"""Several processes, on gloo over loopback."""

import json
import os
import subprocess
import sys
import time

import psutil
import pytest
import torch
from safetensors.torch import load_file

import loomlet
from loomlet.training.state import load_state

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
STEADY = {"optimizer": {"name": "adamw", "eps": 1.0, "rate": 0.1, "weight_decay": 0}, "schedule.warmup": 0}
SHAPE = {"model": {"width": 32, "heads": 2, "layers": 1, "dropout": 0}}


def launch(*arguments):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*torchrun, "--nproc-per-node", "2", "-m", "loomlet", *map(str, arguments), "--precision", "fp32"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finished(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out, err


@pytest.fixture
def recipe(tmp_path, files):
    def write(task, examples, **settings):
        data = {"translate": list(map(str, files)), "lm": str(files[1])}[task]
        settings |= {"task": task, "data": data, "batch.examples": examples} | STEADY | SHAPE
        settings |= {"documents": "line"} if task == "lm" else {"model.decoder_layers": 1, "model.ffn_width": 32}
        (path := tmp_path / f"{examples}.yaml").write_text(json.dumps(settings))
        return path

    return write


def test_two_processes_match_one_with_the_doubled_batch(recipe, tmp_path):
    out, err = finished(launch("train", recipe("translate", 8), "--steps", 6, "--out", tmp_path / "two", "--json"))
    assert json.loads(out)["steps"] == 6 and err.count("Budget:") == 1
    for examples in 8, 16:
        loomlet.train(recipe("translate", examples), steps=6, out=tmp_path / str(examples), precision="fp32")
    two, single, double = (load_file(tmp_path / name / "model.safetensors") for name in ("two", "8", "16"))
    torch.testing.assert_close(two, double, atol=1e-5, rtol=0)
    assert any(not torch.allclose(x, single[name], atol=1e-3) for name, x in two.items())


def test_a_killed_worker_loses_nothing_saved_and_any_number_resumes(recipe, tmp_path):
    out = tmp_path / "run"
    process = launch("train", recipe("lm", 8, checkpoint={"every_steps": 20}), "--steps", 10**6, "--out", out)
    while not (checkpoint := out / "checkpoint/state.safetensors").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    saved = load_state(checkpoint).step
    psutil.Process(process.pid).children()[-1].kill()
    process.communicate()
    step = load_state(checkpoint).step
    assert process.returncode and step >= saved
    loomlet.resume(out, steps=step + 3)
    assert json.loads(finished(launch("resume", out, "--steps", step + 6, "--json"))[0])["steps"] == step + 6
