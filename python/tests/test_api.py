import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx_scanify
import onnxruntime
import pytest

ROOT = Path(__file__).parents[2]
GRU, STACKED, LOOP = (ROOT / "test_models" / f"{name}.onnx" for name in ("gru", "lstm_stacked", "lstm_projected_loop"))
FEATURES = np.random.default_rng(0).normal(size=(5, 3, 8)).astype(np.float32)


def scores(model):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(["scores"], {"features": FEATURES})[0]


def python(*words):
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("source", [Path, str, Path.read_bytes, onnx.load])
def test_convert_takes_any_source(source):
    model, report = onnx_scanify.convert(source(STACKED), verify=True)
    assert [node["outcome"] for node in report["nodes"]] == ["scan", "scan"]
    assert report["verification"]["passed"]
    np.testing.assert_allclose(scores(model), scores(onnx.load(STACKED)), atol=1e-5)


@pytest.mark.parametrize(
    ("path", "options", "flags"),
    [
        (STACKED, {"keep": "/rnn/LSTM", "opset": 18}, "--keep /rnn/LSTM --opset 18"),
        (GRU, {"quantize": "int8", "expose_state": True}, "--quantize int8 --expose-state"),
        (GRU, {"expose_state": ["/rnn/GRU"], "keep": ["GRU"]}, "--expose-state=/rnn/GRU --keep GRU"),
        (GRU.with_name("lstm_steps.onnx"), {"roll": True}, "--roll"),
        (GRU.with_name("lstm_steps.onnx"), {"shape": {"features": ("N", "T", 8)}}, "--shape features=N,T,8"),
        (GRU, {"shape": {"features": (4, 1, 8)}, "expose_state": False}, "--shape features=4,1,8"),
        (LOOP, {"loops": True, "to": "unroll", "dim": {"T": 3}}, "--loops --to unroll --dim T=3"),
        (LOOP, {"to": "loop", "loops": True, "simplify": True}, "--to loop --loops --simplify"),
        (GRU, {"to": "native", "opset": 11}, "--to native --opset 11"),
        (
            GRU,
            {"target": "opencv", "to": "scan", "allow_unsupported": True},
            "--target opencv --to scan --allow-unsupported",
        ),
        (GRU, {"stream": {"features": 0}, "dim": {"T": 2}}, "--stream features=0 --dim T=2"),
        (GRU, {"set": {"features": 0.5}, "dim": {"T": 2, "N": 1}}, "--set features=0.5 --dim T=2 --dim N=1"),
    ],
)
def test_options_do_what_the_flags_do(path, options, flags, tmp_path):
    out, report = tmp_path / "out.onnx", tmp_path / "report.json"
    assert python("-m", "onnx_scanify", path, out, "--report", report, *flags.split()).returncode == 0
    by_command = out.read_bytes()
    out.unlink()
    assert onnx_scanify.convert_file(path, out, **options) == json.loads(report.read_text())
    assert out.read_bytes() == by_command


def test_an_error_has_the_commands_message_and_a_report(tmp_path):
    with pytest.raises(onnx_scanify.Error) as raised:
        onnx_scanify.convert(GRU, to="unroll")
    command = python("-m", "onnx_scanify", GRU, tmp_path / "out.onnx", "--to", "unroll")
    assert (command.returncode, command.stderr) == (1, f"error: {raised.value}\n")
    assert raised.value.report["nodes"][0]["outcome"] == "refused"


def test_a_failed_verification_is_an_error_of_its_own():
    with pytest.raises(onnx_scanify.VerificationError, match="output 'scores'") as raised:
        onnx_scanify.convert(GRU, quantize="int8", verify=True, tolerance=0)
    assert not raised.value.report["verification"]["passed"]


@pytest.mark.parametrize(
    ("options", "error"),
    [({"loop": True}, TypeError), ({"opset": 17.5}, TypeError), ({"dim": ["T"]}, TypeError), ({"to": "x"}, ValueError)],
)
def test_a_wrong_option_is_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        onnx_scanify.convert(GRU, **options)


def test_inspect():
    (node,) = onnx_scanify.inspect(GRU)["nodes"]
    assert (node["op"], node["hidden_size"], node["attributes"]) == ("GRU", 16, ["linear_before_reset"])
    report = onnx_scanify.inspect(onnx.load(GRU), target="onnx2torch")
    assert report.keys() == onnx_scanify.Report.__annotations__.keys()
    assert report["commands"][0] == {
        "job": "target",
        "flags": ["--dim", "N=1", "--dim", "T=?", "--target", "onnx2torch"],
    }


def test_compare_takes_arrays():
    quantized = onnx_scanify.convert(GRU, quantize="int8").model
    found = onnx_scanify.compare(GRU, quantized, input={"features": FEATURES}, tolerance=1e-6)
    assert not found["passed"]
    expected = np.abs(scores(quantized) - scores(onnx.load(GRU))).max()
    assert found["outputs"][0]["max_absolute"] == pytest.approx(expected, rel=0.01)


def test_an_error_names_the_array_and_no_temporary_file():
    with pytest.raises(onnx_scanify.Error, match=r"^the array input\['features'\] holds float32\[2\]"):
        onnx_scanify.compare(GRU, GRU, input={"features": np.float32([1, 2])})


def test_the_report_types_list_every_field(tmp_path):
    report = onnx_scanify.convert_file(GRU, tmp_path / "out.onnx", expose_state=True, verify=True)
    for name, value in {
        "Report": report,
        "NodeReport": report["nodes"][0],
        "StateReport": report["states"][0],
        "Verification": report["verification"],
        "OutputReport": report["verification"]["outputs"][0],
        "FileReport": report["files"][0],
    }.items():
        assert list(getattr(onnx_scanify, name).__annotations__) == list(value)


def test_the_streaming_example():
    result = python(ROOT / "examples" / "streaming.py", GRU)
    assert result.returncode == 0, result.stderr


def test_float16_weights_with_defaults_load_with_every_optimizer_on(tmp_path):
    """In a process of its own, since the fault that this guards against is a crash."""
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float16[T,N,3] X, float16[1,12,3] W, float16[1,12,4] R) => (float16[T,1,N,4] Y) {
          Y = GRU <hidden_size = 4> (X, W, R) }""")
    for name, width in {"W": 3, "R": 4}.items():
        weights = np.random.default_rng(width).normal(size=(1, 12, width)).astype(np.float16)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx_scanify.convert_file(model, tmp_path / "out.onnx")
    load = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
    assert python("-c", load, tmp_path / "out.onnx").returncode == 0


@pytest.mark.parametrize("lengths", [[5, 2, 1], np.int32([5, 2, 1]), "5,2,1"], ids=str)
def test_set_takes_lists_arrays_and_text(lengths):
    packed = onnx.load(ROOT / "test_models/lstm_packed.onnx")
    feeds = {"features": FEATURES, "lengths": np.int64([5, 2, 1])}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(packed.SerializeToString(), options).run(None, feeds)[0]
    model, _ = onnx_scanify.convert(packed, set={"lengths": lengths})
    assert [each.name for each in model.graph.input] == ["features"]
    np.testing.assert_allclose(scores(model), expected, atol=1e-5)


def test_a_target_picks_the_form_unless_it_is_given():
    assert "LSTM" in onnx_scanify.targets()["openvino"]["operators"]
    for options, outcome in (({}, "native"), ({"to": "scan"}, "scan")):
        _, report = onnx_scanify.convert(STACKED, target="openvino", **options)
        assert [node["outcome"] for node in report["nodes"]] == [outcome] * 2


def test_saved_samples_fit_the_result(tmp_path):
    folder = tmp_path / "new" / "samples"
    model, report = onnx_scanify.convert(GRU, expose_state=True, save_samples=folder)
    sets = sorted(folder.iterdir())
    assert [each.name for each in sets] == [f"test_data_set_{at}" for at in range(report["verification"]["runs"])]
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for each in sets:
        inputs, outputs = ([onnx.load_tensor(p) for p in sorted(each.glob(f"{k}_*.pb"))] for k in ("input", "output"))
        assert [tensor.name for tensor in inputs] == [info.name for info in model.graph.input]
        results = session.run(None, {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in inputs})
        for result, tensor in zip(results, outputs, strict=True):
            np.testing.assert_allclose(result, onnx.numpy_helper.to_array(tensor), atol=1e-5)

    _, report = onnx_scanify.convert(GRU, save_samples=folder)
    assert "input_1.pb" in report["warnings"][0]
    with pytest.raises(onnx_scanify.Error, match="is a file"):
        onnx_scanify.convert(GRU, save_samples=GRU)


def test_target_is_the_runtime_and_never_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TypeError, match="output"):
        onnx_scanify.convert_file(GRU, target="openvino")
    report = onnx_scanify.convert_file(GRU, "native.onnx", target="openvino")
    assert report["nodes"][0]["outcome"] == "native"
    assert [path.name for path in tmp_path.iterdir()] == ["native.onnx"]
