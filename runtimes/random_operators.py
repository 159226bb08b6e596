"""Seeded random nodes of the operators that surround recurrent layers in real models."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from cases import case_of, model_of
from installed import Array, Case
from onnx import helper

Item = TypeVar("Item")
Attributes = dict[str, Any]


class Draw:
    """Collects a node's operands. The first is x, and each drawing function returns the node's attributes."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.values: dict[str, Array] = {}
        self.fed: list[str] = []
        self.outputs = ["y"]

    def between(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def one_of(self, items: Sequence[Item]) -> Item:
        return items[self.between(0, len(items) - 1)]

    def maybe(self) -> bool:
        return self.between(0, 1) == 1

    def shape(self, least: int = 1, most: int = 4) -> list[int]:
        return [self.between(1, 5) for _ in range(self.between(least, most))]

    def axis(self, shape: Sequence[int]) -> int:
        return self.between(-len(shape), len(shape) - 1)

    def add(self, array: Any, fed: bool = False) -> None:  # noqa: ANN401
        name = "xabcdefg"[len(self.values)]
        self.values[name] = np.asarray(array)
        self.fed += [name] * fed

    def floats(self, shape: Sequence[int], fed: bool = False, positive: bool = False) -> list[int]:
        self.add(
            (self.random.uniform(0.3, 2, shape) if positive else self.random.normal(0, 1.5, shape)).astype(np.float32),
            fed,
        )
        return list(shape)

    def data(self, least: int = 1, most: int = 4, positive: bool = False) -> list[int]:
        return self.floats(self.shape(least, most), True, positive)

    def broadcastable(self, shape: Sequence[int]) -> list[int]:
        return (
            list(shape)
            if self.maybe()
            else [size if self.maybe() else 1 for size in shape[self.between(0, len(shape)) :]]
        )


def unary(d: Draw, op: str) -> Attributes:
    d.data(positive=op in ("Log", "Reciprocal", "Sqrt"))
    if op == "Clip":
        d.add(np.float32(-0.7))
        if d.maybe():
            d.add(np.float32(0.9))
    if op == "Pow":
        d.add(np.float32(d.one_of([2, 3])))
    if op == "Gelu":
        return {"approximate": d.one_of(["none", "tanh"])}
    return (
        {"alpha": 0.4}
        if op in ("Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "ThresholdedRelu") and d.maybe()
        else {}
    )


def binary(d: Draw, op: str) -> Attributes:
    whole = d.shape()
    shapes, fed = [whole, d.broadcastable(whole)], [True, d.maybe()]
    if op != "PRelu" and d.maybe():
        shapes.reverse()
    if op != "PRelu" and d.maybe():
        fed.reverse()
    for shape, is_fed in zip(shapes, fed, strict=True):
        d.floats(shape or [1] * is_fed, is_fed, positive=op == "Div")
    return {}


def where(d: Draw, op: str) -> Attributes:
    shape = d.shape()
    d.add(np.asarray(d.random.random(d.broadcastable(shape)) < 0.5))
    d.floats(shape, True)
    d.floats(*d.one_of([(shape, True), ([], False)]))
    return {}


def reshaping(d: Draw, op: str) -> Attributes:
    if op == "Squeeze":
        shape = d.shape(1, 3)
        place = d.between(0, len(shape))
        d.floats([*shape[:place], 1, *shape[place:]], True)
        d.add([place - d.one_of([0, len(shape) + 1])])
        return {}
    shape = d.data(1, 3 if op == "Unsqueeze" else 5)
    if op == "Unsqueeze":
        d.add(d.random.choice(len(shape) + 2, 2, replace=False) if d.maybe() else [d.axis([*shape, 1])])
    if op == "Reshape":
        cut = d.between(0, len(shape))
        d.add(d.one_of([[math.prod(shape[:cut]), -1], shape[::-1], [0, 1, -1], [-1]]))
    if op == "Transpose":
        return {"perm": d.random.permutation(len(shape)).tolist()}
    return {"axis": d.axis(shape)} if op == "Flatten" else {}


def repeating(d: Draw, op: str) -> Attributes:
    whole = d.shape()
    d.floats(whole if op == "Tile" else d.broadcastable(whole) or [1], True)
    d.add([d.between(1, 2) for _ in whole] if op == "Tile" else whole)
    return {}


def concat(d: Draw, op: str) -> Attributes:
    shape = d.shape()
    axis, count = d.axis(shape), d.between(2, 3)
    surely_fed = d.between(0, count - 1)
    for at in range(count):
        shape[axis] = d.between(1, 3)
        d.floats(shape, at == surely_fed or d.maybe())
    return {"axis": axis}


def split(d: Draw, op: str) -> Attributes:
    shape, sizes = d.shape(), [d.between(1, 3) for _ in range(d.between(2, 3))]
    axis = d.axis(shape)
    shape[axis] = sum(sizes)
    d.floats(shape, True)
    is_even = len(set(sizes[:-1])) == 1 and 0 <= sizes[0] - sizes[-1] < len(sizes)
    if not is_even:
        d.add(sizes)
    d.outputs = [f"y{at}" for at in range(len(sizes))]
    return {"axis": axis} | ({"num_outputs": len(sizes)} if is_even else {})


def slicing(d: Draw, op: str) -> Attributes:
    shape = d.data()
    cuts = []
    for axis in d.random.choice(len(shape), d.between(1, min(2, len(shape))), replace=False):
        start = d.axis(range(shape[axis]))
        end, step = d.one_of([(start % shape[axis] + 1, 1), (2**63 - 1, 1), (shape[axis], 2), (1 - 2**63, -1)])
        cuts.append([start, end, axis - d.one_of([0, len(shape)]), step])
    for operand in zip(*cuts, strict=True):
        d.add(operand)
    return {}


def gather(d: Draw, op: str) -> Attributes:
    shape = d.data()
    axis = d.axis(shape)
    fed = d.between(0, 3) == 0
    d.add(
        d.random.integers(0 if fed else -shape[axis], shape[axis], d.shape(fed, 2), np.int32 if fed else np.int64), fed
    )
    return {"axis": axis}


def scatter(d: Draw, op: str) -> Attributes:
    shape = d.data(2)
    depth = d.between(1, len(shape))
    rows = d.random.permutation(math.prod(shape[:depth]))[: d.between(1, 4)]
    d.add(np.stack(np.unravel_index(rows, shape[:depth]), -1))
    d.floats([len(rows), *shape[depth:]], True)
    return {}


def pad(d: Draw, op: str) -> Attributes:
    shape = d.data(2)
    mode = d.one_of(["constant", "constant", "reflect", "edge", "wrap"])
    d.add([d.between(0, min(2, size - 1)) * d.maybe() for size in shape * 2])
    if mode == "constant" and d.maybe():
        d.add(np.float32(0.6))
    return {"mode": mode}


def reduction(d: Draw, op: str) -> Attributes:
    shape = d.data(2)
    if op == "ReduceLogSumExp":
        d.values["x"] *= d.one_of([1, 60])  # The powers of these overflow.
    d.add(np.sort(d.random.choice(len(shape), d.between(1, len(shape) - 1), replace=False)) - d.one_of([0, len(shape)]))
    return {"keepdims": d.between(0, 1)}


def along_an_axis(d: Draw, op: str) -> Attributes:
    axis = d.axis(d.data(2))
    if op == "CumSum":
        d.add(np.int64(axis))
        return {"reverse": d.between(0, 1), "exclusive": d.between(0, 1)}
    return {} if op == "Trilu" else {"axis": axis}


def matmul(d: Draw, op: str) -> Attributes:
    shape = d.data(1 if d.maybe() else 2)
    d.floats([*(d.broadcastable(shape[:-2]) if d.maybe() else []), shape[-1], d.between(1, 5)], d.maybe())
    return {}


def gemm(d: Draw, op: str) -> Attributes:
    rows, inner, columns = d.shape(3, 3)
    flips = [d.one_of([1, 1, 1, -1]), d.one_of([1, -1])]
    d.floats([rows, inner][:: flips[0]], True)
    d.floats([inner, columns][:: flips[1]], d.between(0, 3) == 0)
    if d.between(0, 3):
        d.floats(*d.one_of([([columns], False), ([columns], False), ([rows, columns], d.maybe()), ([1], False)]))
    scales = d.one_of([{}, {}, {"alpha": 0.5, "beta": 0.3}])
    return {"transA": int(flips[0] < 0), "transB": int(flips[1] < 0), **scales}


def einsum(d: Draw, op: str) -> Attributes:
    equation = d.one_of(["ij,jk->ik", "bij,bkj->bik", "btc,cd->bdt", "abc,cde->abde", "bi,bi->b", "ai,bj->abij"])
    sizes = {letter: d.between(1, 4) for letter in equation}
    for at, term in enumerate(equation.split("-")[0].split(",")):
        d.floats([sizes[letter] for letter in term], at == 0 or d.maybe())
    return {"equation": equation}


def window(d: Draw, op: str) -> Attributes:
    axes, groups = d.between(1, 2), d.between(1, 2)
    # A graphics card works on up to four channels at once, so their number decides which code runs.
    channels, filters = groups * d.one_of([1, 2, 2, 3, 4, 5, 6, 9]), d.one_of([1, 1, 2, 3, 4, 5, 6, 8])
    d.floats([d.between(1, 2), channels, *(d.between(5, 8) for _ in range(axes))], True)
    if op.startswith("Global"):
        return {}
    kernel = [d.between(1, 3) for _ in range(axes)]
    attributes: Attributes = {"kernel_shape": kernel, "strides": [d.between(1, 2) for _ in kernel]}
    if d.maybe():
        pads = [d.between(0, size // 2) for size in kernel * 2]
        attributes["pads"] = pads if d.maybe() else pads[:axes] * 2
    if op != "AveragePool" and d.between(0, 3) == 0:
        attributes["dilations"] = [d.between(1, 2) for _ in kernel]
    if op.endswith("Pool") and d.maybe():
        attributes["ceil_mode"] = 1
    if (
        op in ("Conv", "AveragePool", "MaxPool")
        and attributes.keys() == {"kernel_shape", "strides"}
        and min(kernel) > 1
    ):
        attributes["auto_pad"] = d.one_of(["SAME_UPPER", "SAME_LOWER", "VALID"])
    if op.endswith("Pool"):
        return attributes | ({"count_include_pad": d.between(0, 1)} if op == "AveragePool" else {})
    d.floats([groups * filters, channels // groups, *kernel] if op == "Conv" else [channels, filters, *kernel])
    if d.maybe():
        d.floats([groups * filters])
    return attributes | {"group": groups}


def image(d: Draw, op: str) -> Attributes:
    shape = d.floats([d.between(1, 2), 4 * d.between(1, 2), 2 * d.between(1, 3), 2 * d.between(1, 3)], True)
    if op != "Resize":
        return {"blocksize": 2} | ({"mode": d.one_of(["DCR", "CRD"])} if op == "DepthToSpace" else {})
    factors = [1, 1, d.between(1, 3), 2]
    if d.between(0, 3) == 0:
        d.add(np.zeros(0, np.float32))
        d.add(np.array([1, 1, 1, d.one_of([0.75, 1.25])], np.float32))
        return {"mode": "linear"}
    d.add(np.zeros(0, np.float32))
    d.add(np.array(factors if d.maybe() else [], np.float32))
    if d.values["b"].size == 0:
        d.add(np.multiply(shape, factors))
    mode, corners = d.one_of([("nearest", "asymmetric"), ("linear", "half_pixel"), ("linear", "align_corners")])
    return {"mode": mode, "coordinate_transformation_mode": corners, "nearest_mode": "floor"}


def normalization(d: Draw, op: str) -> Attributes:
    shape = d.floats([d.between(1, 2), 4, *(size + 2 for size in d.shape(op != "BatchNormalization", 2))], True)
    axis = d.between(1 - len(shape), -1)
    for at in range(4 if op == "BatchNormalization" else 2):
        d.floats(shape[axis:] if op == "LayerNormalization" else [4], positive=at == 3)
    return {"epsilon": 0.01} | {"LayerNormalization": {"axis": axis}, "GroupNormalization": {"num_groups": 2}}.get(
        op, {}
    )


def one_hot(d: Draw, op: str) -> Attributes:
    shape, depth = d.shape(1, 3), d.between(1, 5)
    d.add(d.random.integers(-depth - 1, depth + 2, shape).astype(np.float32), True)
    d.add(np.float32(depth))
    d.add(np.array(d.one_of([[0, 1], [-0.5, 2]]), np.float32))
    return {"axis": d.axis([*shape, depth])}


def short_time_transform(d: Draw, op: str) -> Attributes:
    length = d.one_of([4, 6, 7, 8, 16])
    d.floats([d.between(1, 2), length + d.between(0, 20), 1], True)
    d.add(np.int64(d.between(1, length)))
    d.floats([length], d.between(0, 3) == 0)
    return {"onesided": d.between(0, 1)}


def transform(d: Draw, op: str) -> Attributes:
    inverse, onesided = d.one_of([(0, 0), (0, 1), (1, 0)])
    shape = [size + 1 for size in d.shape(2, 3)]
    d.floats([*shape, 1 if onesided else d.between(1, 2)], True)
    d.add(np.int64(d.between(2, 8)))
    d.add(np.int64(d.between(1, len(shape) - 1)))
    return {"inverse": inverse, "onesided": onesided}


KINDS: dict[Callable[[Draw, str], Attributes], str] = {
    unary: "Abs Celu Clip Elu Erf Exp Gelu HardSigmoid HardSwish Identity LeakyRelu Log Mish Neg Pow Reciprocal Relu "
    "Selu Sigmoid Softplus Softsign Sqrt Tanh ThresholdedRelu",
    binary: "Add Div Max Mean Min Mul PRelu Sub Sum",
    where: "Where",
    reshaping: "Flatten Reshape Squeeze Transpose Unsqueeze",
    repeating: "Expand Tile",
    concat: "Concat",
    split: "Split",
    slicing: "Slice",
    gather: "Gather",
    scatter: "ScatterND",
    pad: "Pad",
    reduction: "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
    along_an_axis: "ArgMax CumSum LogSoftmax Softmax Trilu",
    matmul: "MatMul",
    gemm: "Gemm",
    einsum: "Einsum",
    window: "AveragePool Conv ConvTranspose GlobalAveragePool GlobalMaxPool MaxPool",
    image: "DepthToSpace Resize SpaceToDepth",
    normalization: "BatchNormalization GroupNormalization InstanceNormalization LayerNormalization",
    one_hot: "OneHot",
    short_time_transform: "STFT",
    transform: "DFT",
}
DRAWS = {op: draw for draw, ops in KINDS.items() for op in ops.split()}


def random_operator(op: str, seed: int) -> Case:
    d = Draw(seed)
    attributes = DRAWS[op](d, op)
    model = model_of([helper.make_node(op, list(d.values), d.outputs, **attributes)], d.values, d.fed, d.outputs, 21)
    operands = [
        f"{'fed' if name in d.fed else 'stored'} {list(array.shape)}"
        if array.dtype != np.int64
        else str(array.tolist())
        for name, array in d.values.items()
    ]
    return case_of(f"{op} seed {seed}: {', '.join(operands)} {attributes}", model, {k: d.values[k] for k in d.fed})
