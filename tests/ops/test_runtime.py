"""The arena, the kernel cache, and the choice of engine."""

import gc
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from loomlet import machine
from loomlet.config.hardware import Hardware
from loomlet.errors import LoomletError
from loomlet.ops.cpu import arena
from loomlet.runtime.choice import choose
from loomlet.runtime.workers import uncollected


def test_a_buffer_is_lent_again_only_when_nothing_refers_to_it():
    weight, x = torch.ones(700, requires_grad=True), arena.empty(700).fill_(3)
    address, loss = x.data_ptr(), (x[:] * weight).sum()
    del x  # autograd still holds it
    other = arena.empty(700).fill_(5)
    loss.backward()
    assert other.data_ptr() != address
    assert weight.grad.unique().tolist() == [3]
    assert arena.empty(700).data_ptr() == address


def test_numpys_buffers_are_lent_again_only_when_no_view_is_left():
    view = arena.empty(7, 900, dtype=np.dtype(np.float32))[:, :5]
    address = view.ctypes.data
    assert arena.is_lent(view) and not arena.is_lent(view.copy()[1:])
    assert (other := arena.empty(7, 900, dtype=view.dtype)).ctypes.data != address
    del view
    assert arena.empty(7, 900, dtype=other.dtype).ctypes.data == address


def test_the_collector_is_left_as_it_was():
    with pytest.raises(KeyError), uncollected():
        with uncollected():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()


def python(code, **environment):
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_a_child_that_is_forked_during_uncollected_work_collects():
    code = """
import gc, os
from loomlet.runtime.workers import uncollected
with uncollected():
    if not os.fork():
        os._exit(gc.isenabled())
    print(os.waitstatus_to_exitcode(os.wait()[1]), gc.isenabled())"""
    assert python(code) == "1 False"


def test_a_warm_start_needs_no_numba_and_one_openmp():
    choose(Hardware(device="cpu")).ready()
    code = """
import sys, pathlib
from loomlet.runtime.choice import *
choose(Hardware(device="cpu")).ready()
import torch
maps = pathlib.Path("/proc/self/maps")
words = maps.read_text().split() if maps.exists() else ["libgomp"]
print("numba" in sys.modules, len({word for word in words if "libgomp" in word}))"""
    assert python(code) == "False 1"


@pytest.mark.skipif(not machine.processor().avx2, reason="needs x86")
@pytest.mark.parametrize(
    "limit",
    [{"ONEDNN_MAX_CPU_ISA": "AVX2"}, {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c"}],
)
def test_limits_on_the_instruction_set_are_honoured(limit):
    code = "import sys; sys.argv[1:] = 'info', '--json', '--device', 'cpu'; import loomlet.__main__"
    facts = json.loads(python(code, **limit))
    assert (facts["processor"], facts["precision"], facts["path"]) == ("haswell, AVX2", "int8", "kernels")
    assert "training uses int16" in facts["why"]["precision"]


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_threads_follow_the_quota_and_the_affinity(monkeypatch, tmp_path, files, threads):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert machine.default_threads() == (threads, "the CPU quota or affinity of this process")


def test_counting_cores_needs_no_other_program():
    code = "import warnings, loomlet.machine; warnings.simplefilter('error'); print(loomlet.machine.default_threads())"
    assert python(code, PATH="") == python(code)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_missing_device_is_an_error():
    with pytest.raises(LoomletError, match="no cuda device"):
        choose(Hardware(device="cuda"))
