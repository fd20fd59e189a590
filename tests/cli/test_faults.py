"""When the machine lets a command down, it works or ends in one message, and the user's files are whole."""

import gzip
import json
import os
import resource
import shutil
import socket
import subprocess
import sys

import pytest

import loomlet
from loomlet import LoomletError
from loomlet.cli.streams import Source
from loomlet.files import output_file, replacing

LOOMLET = [sys.executable, "-m", "loomlet"]


def test_killed_at_random_moments(tmp_path, files, tiny):
    """Forked children start at once, so that twenty deaths take seconds."""
    script = """
import os, random, signal, sys, time, loomlet, loomlet.training.run
files, out, settings = sys.argv[1:3], sys.argv[3], eval(sys.argv[4])
train = lambda out: loomlet.train("translate", files, out=out, steps=400, settings=settings, threads=1)
train(out + "-whole")
rng, kills = random.Random(0), 0
for _ in range(20):
    if not (child := os.fork()):
        begun = os.path.exists(out + "/checkpoint/request.json")
        loomlet.resume(out) if begun else train(out)
        os._exit(0)
    time.sleep(rng.uniform(0, 0.25))
    os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    assert status in (0, signal.SIGKILL)
    kills += bool(status)
loomlet.resume(out)
print(kills)"""
    settings, environment = tiny | {"checkpoint.every_steps": 3}, os.environ | {"TOKENIZERS_PARALLELISM": "false"}
    arguments = [sys.executable, "-c", script, *files, tmp_path / "m", repr(settings)]
    assert int(subprocess.check_output(arguments, env=environment)) > 5
    assert (tmp_path / "m/model.safetensors").read_bytes() == (tmp_path / "m-whole/model.safetensors").read_bytes()


def with_room_for(size, *arguments):
    """No file can grow past that size, as on a full disk."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    result = subprocess.run([*LOOMLET, *map(str, arguments)], preexec_fn=limit, capture_output=True, text=True)
    assert result.returncode == 2 and "Traceback" not in result.stderr, result.stderr
    return result.stderr.splitlines()[-1]


def test_a_full_disk_spoils_no_earlier_file(trained, tmp_path, files):
    folder, out = shutil.copytree(trained, tmp_path / "m"), tmp_path / "out.txt"
    loomlet.load(folder)
    out.write_text("earlier")
    assert "out.txt" in with_room_for(1000, "translate", folder, files[0], "--out", out)
    assert "intact" in with_room_for(500_000, "resume", folder, "--steps", 605)
    assert out.read_text() == "earlier" and not list(tmp_path.rglob("*.draft"))
    assert (folder / "model.safetensors").read_bytes() == (trained / "model.safetensors").read_bytes()
    loomlet.resume(folder, steps=605)


def test_a_closed_pipe_ends_quietly(trained, tmp_path, files):
    (path := tmp_path / "long.txt").write_bytes(files[0].read_bytes() * 30)
    with subprocess.Popen(
        [*LOOMLET, "translate", trained, path], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


def test_no_standard_output_is_needed_to_write_a_file(trained, tmp_path, files):
    subprocess.run(
        ["sh", "-c", '"$@" >&-', "sh", *LOOMLET, "translate", trained, files[0], "--out", tmp_path / "out"], check=True
    )
    assert (tmp_path / "out").read_text().count("\n") == files[0].read_text().count("\n")


def test_two_first_runs_at_once(trained, tmp_path, pairs):
    folder = shutil.copytree(trained, tmp_path / "m")  # so that its int8 weights are yet to be prepared
    runs = [
        subprocess.Popen([*LOOMLET, "translate", folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in "ab"
    ]
    outputs = [run.communicate(pairs[0][0].encode())[0].decode() for run in runs]
    assert outputs == [loomlet.load(folder).translate(pairs[0][0]) + "\n"] * 2


@pytest.mark.parametrize("precision", ["int8", "fp32"])
def test_a_model_too_large_to_load(trained, precision, tmp_path, monkeypatch):
    monkeypatch.setattr("loomlet.runtime.weights.memory", lambda: 1000)
    with pytest.raises(LoomletError, match="GB to load"):
        loomlet.load(shutil.copytree(trained, tmp_path / "new"), device="cpu", precision=precision)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory must hold")
def test_weights_beyond_a_cap_on_memory_are_not_called_damaged(trained, tmp_path):
    folder, size = shutil.copytree(trained, tmp_path / "m"), 64 << 30
    header = json.dumps({"x": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    with (folder / "model.safetensors").open("wb") as file:  # sparse, so it takes no room
        file.truncate(file.write(len(header).to_bytes(8, "little") + header) + size)
    result = subprocess.run(
        [*LOOMLET, "translate", folder],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (size // 2, size // 2)),
        input=b"",
        capture_output=True,
    )
    assert result.returncode == 2 and b"does not fit in memory" in result.stderr


def test_no_network(command, monkeypatch):
    with socket.socket() as deaf:  # our own port, on which nothing listens
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        _, errors = command("generate", "acme/tiny", "Once", status=2)
    assert errors.count("\n") == 1 and "could not be fetched" in errors and "refused" in errors


def test_two_writers_in_one_process_have_a_draft_each(tmp_path):
    with replacing(tmp_path / "a") as first, replacing(tmp_path / "a") as second:
        first.write_text("1")
        second.write_text("2")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "1")]


def test_a_full_disk_under_a_workbook(trained, tmp_path):
    loomlet.load(trained)
    (tmp_path / "in.txt").write_text("drei")
    assert "out.xlsx" in with_room_for(1000, "translate", trained, tmp_path / "in.txt", "--out", tmp_path / "out.xlsx")


def test_an_input_that_is_cut_short_is_no_success(tmp_path):
    (path := tmp_path / "in.txt").write_text("a\nb\n")
    source = Source.of_lines(path, "text")
    path.write_text("a\n")
    with pytest.raises(LoomletError, match="cut short"):
        list(source.windows("Reading", to_screen=False))


def test_a_replaced_output_keeps_its_privacy_and_its_name(tmp_path):
    (out := tmp_path / "out.txt.gz").touch(0o600)
    with output_file(out) as file:
        file.write(b"secret")
        assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    assert out.stat().st_mode & 0o777 == 0o600 and gzip.decompress(out.read_bytes()) == b"secret"
    assert out.read_bytes()[10:].startswith(b"out.txt\0")  # which `gunzip -N` would use


def test_standard_output_by_its_name_is_appended_to(trained, tmp_path):
    (log := tmp_path / "log.txt").write_text("earlier\n")
    with log.open("a") as file:
        subprocess.run([*LOOMLET, "translate", trained, "--out", "/dev/stdout"], input=b"drei", stdout=file, check=True)
    assert log.read_text() == f"earlier\n{loomlet.load(trained).translate('drei')}\n"
