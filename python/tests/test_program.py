"""What only a process of its own shows: streams, signals and limits."""

import json
import os
import resource
import select
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import onnx
import pytest

GRU = Path(__file__).parents[2] / "test_models" / "gru.onnx"
PROGRAM = [sys.executable, "-m", "onnx_scanify"]


def call(*words, **options):
    return subprocess.run([*PROGRAM, *words], stderr=subprocess.PIPE, text=True, check=False, **options)


@pytest.mark.parametrize("command", ["inspect", "convert"])
def test_the_report_does_not_replace_the_weights(command, tmp_path):
    source, data = tmp_path / "in.onnx", tmp_path / "weights.bin"
    onnx.save(onnx.load(GRU), source, save_as_external_data=True, location=data.name)
    before = data.read_bytes()
    words = ["inspect", source] if command == "inspect" else [source, tmp_path / "out.onnx"]
    result = call(*words, "--report", data)
    assert result.returncode == 2
    assert "would replace" in result.stderr
    assert data.read_bytes() == before


def test_the_report_on_a_damaged_model_replaces_only_a_report(tmp_path):
    source, data, report = tmp_path / "in.onnx", tmp_path / "weights.bin", tmp_path / "report.json"
    onnx.save(onnx.load(GRU), source, save_as_external_data=True, location=data.name)
    source.write_bytes(source.read_bytes()[:-20])
    before = data.read_bytes()
    assert "cut short" in call("inspect", source, "--report", data).stderr
    assert data.read_bytes() == before
    report.write_text('{"nodes": ["old"]}')
    assert call("inspect", source, "--report", report).returncode == 1
    assert json.loads(report.read_text())["nodes"] == []


def test_the_report_does_not_go_into_a_file_that_is_being_read(tmp_path):
    source = tmp_path / "in.onnx"
    source.write_bytes(GRU.read_bytes())
    with source.open("rb") as file:
        assert "only for reading" in call("inspect", GRU, "--report", "/dev/stdin", stdin=file).stderr
    assert source.read_bytes() == GRU.read_bytes()


def test_inspect_fails_if_it_cannot_print():
    with open("/dev/full", "w") as full:
        assert call("inspect", GRU, stdout=full).returncode == 1


@pytest.mark.parametrize("to_file", [False, True])
def test_the_report_goes_through_a_link_to_standard_output(to_file, tmp_path):
    link, captured = tmp_path / "stdout", tmp_path / "captured"
    link.symlink_to("/proc/self/fd/1")
    with captured.open("w") as file:
        result = call(GRU, tmp_path / "out.onnx", "--report", link, stdout=file if to_file else subprocess.PIPE)
    assert link.is_symlink()
    assert json.loads(captured.read_text() if to_file else result.stdout)["files"]
    assert "wrote" in result.stderr


def test_the_summary_stays_out_of_the_files_when_standard_output_is_closed(tmp_path):
    out, report = tmp_path / "out.onnx", tmp_path / "report.json"
    assert call(GRU, out, "--report", report, preexec_fn=lambda: os.close(1)).returncode == 0
    assert json.loads(report.read_text())["nodes"]
    onnx.checker.check_model(out)


def test_no_model_is_written_if_the_report_cannot_be(tmp_path):
    assert call(GRU, tmp_path / "out.onnx", "--report", "/dev/full").returncode == 1

    model, source = onnx.load(GRU), tmp_path / "in.onnx"
    (layer,) = (node for node in model.graph.node if node.op_type == "GRU")
    layer.name = "\x01" * 10_000  # JSON takes six bytes for each, so only the report passes the limit.
    onnx.save(model, source)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    words = [source, tmp_path / "out.onnx", "--keep", "GRU", "--quiet"]
    assert call(*words, "--report", tmp_path / "report.json", preexec_fn=limit).returncode == 1
    assert os.listdir(tmp_path) == ["in.onnx"]
    assert call(*words, preexec_fn=limit).returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_temporary_file(number, tmp_path):
    """The report is a pipe that nobody reads, so the run waits with its model still under a temporary name."""
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    process = subprocess.Popen([*PROGRAM, GRU, tmp_path / "out.onnx", "--report", pipe])
    while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".*.tmp")):
        time.sleep(0.01)
    process.send_signal(number)
    assert process.wait() == -number
    assert os.listdir(tmp_path) == ["pipe"]


@pytest.mark.parametrize("name", ["two words", "it's $HOME; *", "a\\b\n\x1b[31m'"])
def test_a_shell_runs_the_command_that_inspect_prints(name, tmp_path):
    model = onnx.load(GRU.with_name("lstm_frame.onnx"))
    model.graph.input[1].name = name
    for node in model.graph.node:
        node.input[:] = [name if each == "state" else each for each in node.input]
    onnx.save(model, tmp_path / "my model.onnx")
    printed = call("inspect", tmp_path / "my model.onnx", stdout=subprocess.PIPE).stdout
    assert "\x1b" not in printed
    command = printed.split("# Do many calls in one\n")[1].split("\n\n")[0]
    script = f'onnx-scanify() {{ {shlex.join(PROGRAM)} "$@"; }}\n{command}'
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment, check=True)
    assert [each.name for each in onnx.load(tmp_path / "whole.onnx").graph.input] == ["features", name]


def test_no_process_outlives_a_program_that_is_killed(tmp_path):
    endless = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) {'
        " on = Constant <value = bool {1}> ()"
        ' y = Loop ("", on, x) <body = b (int64 i, bool go, float[1] a) => (bool more, float[1] c) {'
        " more = Identity (go) c = Neg (a) }> }"
    )
    onnx.save(endless, tmp_path / "endless.onnx")
    # The pipe closes when the last process that has inherited it ends.
    reader, writer = os.pipe()
    program = subprocess.Popen([*PROGRAM, "compare", *[tmp_path / "endless.onnx"] * 2], pass_fds=[writer])
    os.close(writer)
    children = Path(f"/proc/{program.pid}/task/{program.pid}/children")
    while program.poll() is None and not children.read_text():
        time.sleep(0.05)
    time.sleep(0.5)
    assert program.poll() is None
    program.kill()
    program.wait()
    assert select.select([reader], [], [], 30)[0]
    os.close(reader)
