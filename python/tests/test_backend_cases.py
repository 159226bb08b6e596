"""ONNX's own cases for the three operators, from the installed package."""

from pathlib import Path

import numpy as np
import onnx
import onnx_scanify
import onnxruntime
import pytest

DATA = Path(onnx.__file__).parent / "backend/test/data/node"
CASES = sorted(case for op in ("rnn", "gru", "lstm") for case in DATA.glob(f"test*_{op}_*"))


def tensors(case, kind):
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(case.glob(f"*_0/{kind}_*.pb"))]


def test_the_cases_are_installed():
    assert len(CASES) >= 12


@pytest.mark.parametrize("to", ["scan", "unroll"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, to):
    model, _ = onnx_scanify.convert(case / "model.onnx", to=to)
    assert not {"RNN", "GRU", "LSTM"} & {node.op_type for node in model.graph.node}
    feeds = dict(zip((each.name for each in model.graph.input), tensors(case, "input"), strict=True))
    outputs = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for actual, expected in zip(outputs, tensors(case, "output"), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-7, strict=True)
