"""--float on what ONNX Runtime's own quantizer writes."""

import re

import numpy as np
import onnx
import onnx_scanify
import pytest
from cases import case_of, model_of
from onnx import parser
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

NODES = """g () => () {
  conv = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (x, K, KB)  active = Relu (conv)
  padded = Pad (active, pads)  pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (padded)
  leaky = LeakyRelu <alpha = 0.2> (pooled)  smooth = AveragePool <kernel_shape = [1, 1]> (pooled)
  sum = Add (leaky, smooth)  means = GlobalAveragePool (sum)  gate = Sigmoid (means)  gated = Mul (sum, gate)
  both = Concat <axis = 1> (gated, pooled)  steps = Reshape (both, rows)  front = MatMul (steps, F)
  all, last = LSTM <hidden_size = 8, direction = "bidirectional"> (front, W, R, B)
  flat = Reshape (last, row)  scores = Gemm <transB = 1> (flat, V, C)  y = Softmax (scores)
}"""
SHAPES = {"K": (4, 3, 3, 3), "KB": (4,), "F": (8, 6), "W": (2, 32, 6), "R": (2, 32, 8), "B": (2, 64), "V": (5, 16)}
random = np.random.default_rng(0)
VALUES = {name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in (SHAPES | {"C": (5,)}).items()}
VALUES |= {"pads": np.array([0, 0, 1, 0, 0, 0, 1, 0]), "rows": np.array([-1, 1, 8]), "row": np.array([1, 16])}
FEEDS = {"x": random.normal(size=(1, 3, 4, 4)).astype(np.float32)}
MODEL = model_of(list(parser.parse_graph(NODES).node), VALUES | FEEDS, ["x"], ["y", "scores", "pooled"])


class OneSample(quantization.CalibrationDataReader):
    def __init__(self):
        self.samples = iter([FEEDS])

    def get_next(self):
        return next(self.samples, None)


def quantized(folder, quant_format=None, **options):
    onnx.save(MODEL, folder / "in.onnx")
    files = folder / "in.onnx", folder / "out.onnx"
    if quant_format is None:
        quantization.quantize_dynamic(*files, weight_type=QuantType.QUInt8, **options)
    else:
        types = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
        quantization.quantize_static(*files, OneSample(), quant_format, **(types | options))
    return onnx.load(files[1])


def distance(first, second, feeds):
    """The largest difference of an output, as a share of its largest value."""
    pairs = zip(*(case_of("", model, feeds).expected for model in (first, second)), strict=True)
    return max(np.abs(a - b).max() / np.abs(b).max() for a, b in pairs)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("quant_format", [None, QuantFormat.QDQ, QuantFormat.QOperator])
def test_each_format_of_the_quantizer(quant_format, per_channel, tmp_path):
    model = quantized(tmp_path, quant_format, per_channel=per_channel)
    result, report = onnx_scanify.convert(model, float=True, to="native")
    onnx.checker.check_model(result, full_check=True)
    assert not [op for op in report["operators"] if re.search("uantize|Integer|^Q", op)]
    assert report["operators"]["LSTM"] == 1 and report["warnings"] == []
    assert "the results move a little" in report["approximations"][0]
    assert distance(result, model, FEEDS) < 0.03


@pytest.mark.parametrize("quant_format", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_values_past_the_calibrated_range_still_saturate(quant_format, tmp_path):
    model, loud = quantized(tmp_path, quant_format), {"x": 5 * FEEDS["x"]}
    result, _ = onnx_scanify.convert(model, float=True, verify=True)
    assert distance(result, model, loud) < 0.03 < 0.3 < distance(MODEL, model, loud)


def test_sixteen_bit_integers(tmp_path):
    model = quantized(tmp_path, QuantFormat.QDQ, activation_type=QuantType.QInt16, weight_type=QuantType.QInt8)
    result, report = onnx_scanify.convert(model, float=True)
    assert "QuantizeLinear" not in report["operators"]
    assert distance(result, model, FEEDS) < 3e-4


@pytest.mark.parametrize("target", onnx_scanify.targets())
def test_a_target_implies_it_only_if_it_lacks_the_integers(target, tmp_path):
    _, report = onnx_scanify.convert(quantized(tmp_path), target=target, allow_unsupported=True, verify=True)
    keeps_integers = target in ("onnxruntime", "openvino", "tract-0.23")
    assert ("MatMulInteger" in report["operators"]) == keeps_integers
    assert bool(report["approximations"]) != keeps_integers
