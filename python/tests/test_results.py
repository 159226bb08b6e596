"""Every form of every test model, loaded as a user would: in ONNX Runtime's Python package, with its optimizer on."""

from pathlib import Path

import numpy as np
import onnx
import onnx_scanify
import onnxruntime
import pytest

MODELS = sorted((Path(__file__).parents[2] / "test_models").glob("*.onnx"))
SIZES = {"T": 5, "N": 3}
FORMS = {
    "scan": {},
    "unroll": {"to": "unroll"},
    "native": {"to": "native"},
    "onnxruntime": {"target": "onnxruntime"},
    "opset": {"opset": 21},
    "int8": {"quantize": "int8"},
}


def run(model, feeds):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_the_result_loads_and_agrees(path, form):
    original = onnx.load(path)
    dims = original.graph.input[0].type.tensor_type.shape.dim
    shape = [dim.dim_value or SIZES[dim.dim_param] for dim in dims]
    feeds = {"features": np.random.default_rng(0).normal(size=shape).astype(np.float32)}
    others = {"lengths": np.array([5, 2, 4]), "state": np.linspace(-1, 1, 48, dtype=np.float32)}
    feeds |= {each.name: others[each.name] for each in original.graph.input[1:]}
    fixed = {"T": SIZES["T"]} if form == "unroll" and dims[0].dim_param else {}
    result = onnx_scanify.convert(path, loops=True, dim=fixed, **FORMS[form]).model
    for got, wanted in zip(run(result, feeds), run(original, feeds), strict=True):
        np.testing.assert_allclose(got, wanted, atol=0.02 if form == "int8" else 1e-5)


@pytest.mark.parametrize(("name", "native_op"), [("lstm_loop", "LSTM"), ("lstm_projected_loop", "")])
def test_an_exported_loop_is_a_layer_only_if_it_computes_one(name, native_op):
    report = onnx_scanify.convert(MODELS[0].with_stem(name), to="native").report
    assert [node["native_op"] for node in report["nodes"]] == [native_op]
    assert ("LSTM" in report["operators"]) != ("Scan" in report["operators"])
