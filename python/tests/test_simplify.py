"""Random chains of the shape arithmetic that exporters write, simplified with dynamic and with fixed sizes."""

import math
import random

import numpy as np
import onnx
import onnx_scanify
import onnxruntime
import pytest
from onnx import helper, numpy_helper

SIZES = [(2, 3), (1, 1), (5, 2)]


class Chain:
    """Each axis is a tuple of its sizes in the runs, so that the chain knows which axes are alike in all of them."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.nodes = []
        self.value, self.axes = "x", [*zip(*SIZES, strict=True), self.fixed(4)]
        self.history = [(self.value, self.axes)]
        for _ in range(self.random.randint(2, 7)):
            steps = [self.transpose, self.merge, self.unsqueeze, self.squeeze, self.cut, self.idle, self.restore]
            self.random.choice(steps)()
            self.history.append((self.value, self.axes))

    @staticmethod
    def fixed(size):
        return (size,) * len(SIZES)

    def op(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value):
        return self.op("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def size(self, value, axis):
        return self.op("Unsqueeze", self.op("Gather", self.op("Shape", value), self.constant(axis)), self.constant([0]))

    def axis(self):
        return self.random.randrange(len(self.axes))

    def transpose(self):
        order = self.random.sample(range(len(self.axes)), len(self.axes))
        self.value, self.axes = self.op("Transpose", self.value, perm=order), [self.axes[at] for at in order]

    def merge(self):
        if len(self.axes) > 1:
            at = self.random.randrange(len(self.axes) - 1)
            sizes = [self.size(self.value, axis) for axis in range(len(self.axes))]
            sizes[at : at + 2] = [self.random.choice([self.op("Mul", *sizes[at : at + 2]), self.constant([-1])])]
            self.value = self.op("Reshape", self.value, self.op("Concat", *sizes, axis=0))
            product = tuple(a * b for a, b in zip(*self.axes[at : at + 2], strict=True))
            self.axes = [*self.axes[:at], product, *self.axes[at + 2 :]]

    def unsqueeze(self):
        at = self.axis()
        self.value = self.op("Unsqueeze", self.value, self.constant([at]))
        self.axes = [*self.axes[:at], self.fixed(1), *self.axes[at:]]

    def squeeze(self):
        if self.fixed(1) in self.axes[1:]:
            at = self.axes.index(self.fixed(1), 1)
            self.value = self.op("Squeeze", self.value, self.constant([at]))
            self.axes = self.axes[:at] + self.axes[at + 1 :]

    def cut(self):
        """Doubles an axis and takes one half of it, or reverses it."""
        at = self.axis()
        size, last = self.size(self.value, at), self.constant([2**63 - 1])
        twice = self.op("Concat", self.op("Neg", self.value), self.value, axis=at)
        operands = self.random.choice(
            [
                (twice, self.constant([0]), size, self.constant([at])),
                (twice, size, last, self.constant([at])),
                (self.value, self.constant([0]), size, self.constant([at])),
                (self.value, self.constant([-1]), self.constant([-(2**62)]), self.constant([at]), self.constant([-1])),
            ]
        )
        self.value = self.op("Slice", *operands)

    def idle(self):
        """Some of these do nothing, and some only look so."""
        number = self.constant(np.float32(self.random.choice([0, 1])))
        zeros = self.op("ConstantOfShape", self.op("Shape", self.value))
        op, *operands = self.random.choice(
            [
                ("Add", self.value, number),
                ("Mul", number, self.value),
                ("Sub", number, self.value),
                ("Add", zeros, self.value),
                ("Expand", self.value, self.op("Shape", self.value)),
                ("Identity", self.value),
            ]
        )
        self.value = self.op(op, *operands)

    def restore(self):
        """Takes the shape of an earlier value. All have as many elements."""
        earlier, self.axes = self.random.choice(self.history)
        self.value = self.op("Reshape", self.value, self.op("Shape", earlier))

    def model(self):
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", "T", 4])
        y = helper.make_tensor_value_info(
            self.op("Identity", self.value), onnx.TensorProto.FLOAT, [None] * len(self.axes)
        )
        return helper.make_model(
            helper.make_graph(self.nodes, "g", [x], [y]), opset_imports=[helper.make_opsetid("", 17)], ir_version=8
        )


def run(model, sizes, optimization):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, optimization)
    x = np.arange(1, 1 + math.prod(sizes) * 4, dtype=np.float32).reshape(*sizes, 4)
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})[0]


@pytest.mark.parametrize(
    "options", [{"simplify": True}, {"simplify": True, "opset": 10}, {"target": "coreml"}], ids=str
)
def test_dynamic_dims_stay_free(options):
    for seed in range(150):
        model = Chain(seed).model()
        result, _ = onnx_scanify.convert(model, **options)
        onnx.checker.check_model(result, full_check=True)
        for sizes in SIZES:
            expected = run(model, sizes, "ORT_DISABLE_ALL")
            np.testing.assert_array_equal(run(result, sizes, "ORT_ENABLE_ALL"), expected, strict=True, err_msg=seed)


def test_fixed_sizes_leave_no_bookkeeping():
    for seed in range(150):
        model = Chain(seed).model()
        result, report = onnx_scanify.convert(model, simplify=True, dim=dict(zip("NT", SIZES[0], strict=True)))
        assert not {"Constant", "ConstantOfShape", "Expand", "Gather", "Shape"} & report["operators"].keys()
        expected = run(model, SIZES[0], "ORT_DISABLE_ALL")
        np.testing.assert_array_equal(run(result, SIZES[0], "ORT_ENABLE_ALL"), expected, strict=True, err_msg=seed)
        assert tuple(dim.dim_value for dim in result.graph.output[0].type.tensor_type.shape.dim) == expected.shape
