"""Seeded chains of a few nodes. A runtime that gets each node right may still merge neighbours wrongly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from cases import case_of, model_of
from installed import Array, Case
from onnx import NodeProto, helper
from random_operators import Draw

FIRST_SHAPES = [[1, 4], [3, 4], [1, 4, 6], [2, 4, 6], [4, 4, 4], [5, 1, 4], [1, 4, 4, 4], [2, 4, 5, 6]]
ACTIVATIONS = "Abs Elu Erf HardSigmoid HardSwish LeakyRelu Neg Relu Relu Selu Sigmoid Softplus Softsign Tanh"
LARGEST_VALUE = 50  # Behind larger ones, a right result may round by more than the tolerance.


class Chain(Draw):
    """Each link adds nodes that read the last value. Sizes are often equal, so that a mix-up of axes does not fail."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.floats(self.one_of(FIRST_SHAPES), fed=True)
        self.nodes: list[NodeProto] = []
        self.results = dict(self.values)
        self.last = "x"

    @property
    def sizes(self) -> list[int]:
        return list(self.results[self.last].shape)

    def constant(self, value: Any, dtype: type = np.float32) -> str:  # noqa: ANN401
        name = f"c{len(self.values)}"
        self.values[name] = np.asarray(value, dtype)
        return name

    def ints(self, *numbers: int) -> str:
        return self.constant(numbers, np.int64)

    def weights(self, *shape: int, positive: bool = False) -> str:
        return self.constant(self.random.uniform(0.5, 2, shape) if positive else self.random.normal(0, 0.7, shape))

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:  # noqa: ANN401
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def case(self, name: str, output: str) -> Case:
        """ONNX Runtime's optimizer merges some neighbours wrongly too, so the expected result is made without it."""
        return case_of(
            name, model_of(self.nodes, self.values, ["x"], [output]), {"x": self.values["x"]}, optimize=False
        )

    def extend(self, link: Callable[[Chain], str | None]) -> None:
        """A link gives None if it does not fit the last value."""
        count = len(self.nodes)
        if name := link(self):
            result: Array = self.case("", name).expected[0]
            if np.abs(result).max() <= LARGEST_VALUE:
                self.results[name], self.last = result, name
                return
        del self.nodes[count:]


def activation(c: Chain) -> str:
    return c.node(c.one_of(ACTIVATIONS.split()), c.last)


def with_a_number(c: Chain) -> str:
    if c.maybe():
        return c.node("Clip", c.last, c.constant(-0.5), c.constant(0.7))
    return c.node("Pow", c.last, c.constant(c.between(2, 3)))


def with_a_constant(c: Chain) -> str:
    op = c.one_of(["Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min", "PRelu"])
    channels = [c.sizes[1]] + [1] * (len(c.sizes) - 2)
    shape = c.one_of([[], [1], c.sizes[-1:], channels, [1, *channels], c.broadcastable(c.sizes)])
    operands = [c.last, c.weights(*shape, positive=op == "Div")]
    return c.node(op, *(operands[::-1] if op not in ("Div", "PRelu") and c.maybe() else operands))


def with_an_earlier_value(c: Chain) -> str:
    def fits(sizes: tuple[int, ...]) -> bool:
        return all(a == b or 1 in (a, b) for a, b in zip(sizes[::-1], c.sizes[::-1], strict=False))

    operands = [c.last, c.one_of([name for name, array in c.results.items() if fits(array.shape)])]
    return c.node(c.one_of(["Add", "Add", "Mul", "Sub", "Max"]), *(operands[::-1] if c.maybe() else operands))


def product(c: Chain) -> str:
    rank, width = len(c.sizes), c.between(3, 4)
    if c.between(0, 3) == 0:
        return c.node("MatMul", c.last, c.node("Transpose", c.last, perm=[*range(rank - 2), rank - 1, rank - 2]))
    if rank == 2 and c.maybe():
        return c.node("Gemm", c.last, c.weights(width, c.sizes[1]), c.weights(width), transB=1, alpha=0.5)
    return c.node("MatMul", c.last, c.weights(c.sizes[-1], width))


def convolution(c: Chain) -> str | None:
    channels, axes = c.sizes[1], len(c.sizes) - 2
    if axes == 0:
        return None
    groups, taps = c.one_of([1, 1, channels]), c.one_of([1, 3])
    filters = 4 if groups == 1 else channels
    bias = [c.weights(filters)] * c.maybe()
    if groups == 1 and c.between(0, 2) == 0:
        kernel = c.weights(channels, filters, *[2] * axes)
        return c.node("ConvTranspose", c.last, kernel, *bias, kernel_shape=[2] * axes, strides=[2] * axes)
    kernel, pads = c.weights(filters, channels // groups, *[taps] * axes), [taps // 2 * c.maybe()] * 2 * axes
    if min(c.sizes[2:]) + 2 * pads[0] < taps:
        return None
    return c.node("Conv", c.last, kernel, *bias, group=groups, kernel_shape=[taps] * axes, pads=pads)


def pool(c: Chain) -> str | None:
    axes, kind = len(c.sizes) - 2, c.one_of(["Average", "Max"])
    if axes == 0:
        return None
    if c.maybe() or min(c.sizes[2:]) == 1:
        return c.node(f"Global{kind}Pool", c.last)
    return c.node(f"{kind}Pool", c.last, kernel_shape=[2] * axes, pads=[c.between(0, 1)] * 2 * axes)


def normalization(c: Chain) -> str:
    op = c.one_of(["Batch", "Batch", "Layer", "Instance"][: 3 + (len(c.sizes) > 2)])
    size = c.sizes[-1 if op == "Layer" else 1]
    operands = [c.weights(size, positive=at == 3) for at in range(4 if op == "Batch" else 2)]
    return c.node(f"{op}Normalization", c.last, *operands, epsilon=0.1)


def along_an_axis(c: Chain) -> str:
    op = c.one_of(["LogSoftmax", "Softmax", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin"])
    if op.endswith("Softmax"):
        return c.node(op, c.last, axis=c.axis(c.sizes))
    return c.node(op, c.last, axes=[c.axis(c.sizes)], keepdims=int(len(c.sizes) == 2 or c.maybe()))


def padding(c: Chain) -> str:
    pads = np.zeros((2, len(c.sizes)), np.int64)
    pads[:, c.axis(c.sizes)] = 1, c.between(0, 1)
    return c.node("Pad", c.last, c.ints(*pads.ravel()))


def part_or_join(c: Chain) -> str:
    axis = c.axis(c.sizes)
    if len(c.sizes) > 2 and c.between(0, 2) == 0:
        return c.node("Gather", c.last, c.constant(-1, np.int64), axis=axis)
    if c.sizes[axis] > 1 and c.maybe():
        return c.node("Slice", c.last, c.ints(1), c.ints(c.sizes[axis]), c.ints(axis))
    other = c.one_of([name for name, array in c.results.items() if list(array.shape) == c.sizes])
    return c.node("Concat", c.last, other, axis=axis)


def other_axes(c: Chain) -> str:
    sizes, axis = c.sizes, c.between(0, len(c.sizes) - 2)
    if c.maybe():
        return c.node("Transpose", c.last, perm=c.random.permutation(len(sizes)).tolist())
    if 1 in sizes and c.maybe():
        return c.node("Expand", c.last, c.ints(*(3 if size == 1 else size for size in sizes)))
    if len(sizes) == 2 or (len(sizes) == 3 and c.maybe()):
        return c.node("Unsqueeze", c.last, c.ints(axis + c.maybe()))
    return c.node("Reshape", c.last, c.ints(*sizes[:axis], -1, *sizes[axis + 2 :]))


LINKS: dict[Callable[[Chain], str | None], int] = {  # How often each is drawn.
    activation: 3,
    with_a_number: 1,
    with_a_constant: 5,
    with_an_earlier_value: 2,
    product: 3,
    convolution: 3,
    pool: 1,
    normalization: 2,
    along_an_axis: 2,
    padding: 1,
    part_or_join: 2,
    other_axes: 2,
}


def random_chain(seed: int) -> Case:
    c = Chain(seed)
    length = c.between(2, 6)
    while len(c.nodes) < length:
        c.extend(c.one_of([link for link, share in LINKS.items() for _ in range(share)]))

    def shown(name: str) -> str:
        if name not in c.values:
            return name
        return str(c.values[name].tolist() if c.values[name].dtype == np.int64 else c.values[name].shape)

    steps = [f"{node.output[0]} = {node.op_type}({', '.join(map(shown, node.input))})" for node in c.nodes]
    read = {name for node in c.nodes for name in node.input}
    c.values = {name: array for name, array in c.values.items() if name in read}
    return c.case(f"chain seed {seed}: {'; '.join(steps)}", c.last)
