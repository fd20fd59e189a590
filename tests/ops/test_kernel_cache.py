"""A kernel cache that is missing, cut, contested or read-only costs only time. One small module stands for all."""

import os
import subprocess
import sys

import pytest
from numba.core.codegen import JITCodeLibrary

from loomlet import LoomletError
from loomlet.ops.cpu import compiler, launch
from loomlet.ops.cpu.kernels import replay

FIRST_RUN = """
import sys, torch
from loomlet.ops.cpu import compiler, launch
compiler.MODULES = ["embedding"]
print(flush=True)
sys.stdin.read()
launch.load_kernels()
out = torch.zeros(2)
launch.launch("embed", 1, 1, 2, torch.arange(4.0), torch.tensor([1]), 1.0, None, out)
print(out.tolist())"""


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME must move the cache")
def test_two_first_runs_compile_at_once(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "LOKY_MAX_CPU_COUNT": "1"}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)

    def together(count):
        runs = [
            subprocess.Popen([sys.executable, "-c", FIRST_RUN], env=environment, text=True, **pipes)
            for _ in range(count)
        ]
        for run in runs:
            run.stdout.readline()
        for run in runs:
            run.stdin.close()
        return [(run.stdout.read(), run.stderr.read(), run.wait()) for run in runs]

    assert together(2) == [("[2.0, 3.0]\n", "Compiling kernels for this processor. This happens once.\n", 0)] * 2
    assert together(1) == [("[2.0, 3.0]\n", "", 0)]
    assert len(list((tmp_path / "loomlet/kernels").iterdir())) == 1


def test_a_new_process_can_compile():
    code = "from loomlet.ops.cpu import compiler; print(*compiler._compile('replay'))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).startswith("replay ")


def test_numba_makes_no_machine_code_of_its_own():
    """Its hooks are private, and without them a first run takes over twice as long."""
    compiler._compile("replay")
    (result,) = replay.barrier.overloads.values()
    assert result.library.get_pointer_to_function(result.fndesc.mangled_name) == 0
    assert hasattr(JITCodeLibrary, "_optimize_final_module")


OBJECTS = {"kernel qF": b"machine code" * 100}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(compiler, "compile_kernels", lambda: OBJECTS)
    return tmp_path / "cache"


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-10], lambda x: x.replace(b"code", bytes(4), 1)])
def test_a_damaged_cache_is_made_again(cache, damage, capsys):
    launch._objects()
    (path,) = cache.glob("kernels/*")
    path.write_bytes(damage(path.read_bytes()))
    assert launch._objects() == launch._objects() == OBJECTS
    assert capsys.readouterr().err.count("Compiling") == 2


def test_a_cache_that_cannot_be_written(cache, capsys):
    cache.write_text("in the way")
    assert launch._objects() == OBJECTS
    assert "each start compiles them" in capsys.readouterr().err


def test_a_user_with_no_home(monkeypatch):
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    with pytest.raises(LoomletError, match="Set HOME"):
        launch._objects()
