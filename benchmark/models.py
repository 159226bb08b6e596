"""Builds the models that the benchmark times, with random weights."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
RANDOM = np.random.default_rng(0)

Example = tuple[Path, dict[str, NDArray[Any]]]  # A model, and inputs for it.


def normal(*shape: int, scale: float = 1) -> NDArray[np.float32]:
    return RANDOM.standard_normal(shape, np.float32) * np.float32(scale)


class Graph:
    """Each method adds to the graph, and returns the name of the new value."""

    def __init__(self) -> None:
        self._nodes: list[str] = []
        self._inputs: list[str] = []
        self._feeds: dict[str, NDArray[Any]] = {}
        self._constants: dict[str, NDArray[Any]] = {}
        self._next_states: list[str] = []

    def input(self, value: NDArray[Any], sizes: str | None = None) -> str:
        name, kind = f"x{len(self._feeds)}", "float" if value.dtype == np.float32 else "int64"
        self._inputs.append(f"{kind}[{sizes or ','.join(map(str, value.shape))}] {name}")
        self._feeds[name] = value
        return name

    def feed_back(self, value: str, state: str) -> None:
        """Makes the value an output, under the name of that input with "_next"."""
        self._nodes.append(f"{state}_next = Identity ({value})")
        self._next_states.append(f"float[{','.join(map(str, self._feeds[state].shape))}] {state}_next")

    def constant(self, value: NDArray[Any]) -> str:
        self._constants[name := f"c{len(self._constants)}"] = value
        return name

    def ints(self, *values: int) -> str:
        return self.constant(np.array(values))

    def weights(self, *shape: int, inputs: int | None = None) -> str:
        return self.constant(normal(*shape, scale=0.5 / (inputs or math.prod(shape[1:])) ** 0.5))

    def op(self, op: str, *operands: str) -> str:
        name = f"v{len(self._nodes)}"
        self._nodes.append(f"{name} = {op} ({', '.join(operands)})")
        return name

    def dense(self, x: str, width: int, size: int) -> str:
        return self.op("Add", self.op("MatMul", x, self.weights(width, size, inputs=width)), self.weights(size))

    def layer(
        self, op: str, x: str, width: int, hidden: int, direction: str = "forward", states: Sequence[str] = ()
    ) -> str:
        """As PyTorch exports it."""
        ways, rows = 2 if direction == "bidirectional" else 1, GATES[op] * hidden
        attributes = f'hidden_size = {hidden}, direction = "{direction}"' + ", linear_before_reset = 1" * (op == "GRU")
        w, r, b = (self.weights(ways, *sizes, inputs=hidden) for sizes in ((rows, width), (rows, hidden), (2 * rows,)))
        return self.op(f"{op} <{attributes}>", x, w, r, b, *(['""', *states] if states else []))

    def step(self, op: str, x: str, width: int, hidden: int, batch: int = 1) -> str:
        """One step of a layer, with states that the caller feeds back."""
        states = [self.input(normal(1, batch, hidden)) for _ in range(2 if op == "LSTM" else 1)]
        y = self.layer(op, x, width, hidden, states=states)
        self._nodes[-1] = self._nodes[-1].replace(y, ", ".join([y, *(f"{state}_last" for state in states)]), 1)
        for state in states:
            self.feed_back(f"{state}_last", state)
        return self.op("Squeeze", y, self.ints(1))

    def with_past(self, x: str, shape: Sequence[int]) -> str:
        """Puts the past frames, a state of this shape, before a new one on the third axis."""
        past = self.input(normal(*shape))
        frames = self.op("Concat <axis = 2>", past, x)
        self.feed_back(self.op("Slice", frames, self.ints(1), self.ints(shape[2] + 1), self.ints(2)), past)
        return frames

    def lstm_loop(self, x: str, width: int, hidden: int) -> str:
        """At batch 1, as a for loop exports: one product over the input and the state, cut up by Slices."""
        length = self.op("Gather", self.op("Shape", x), self.constant(np.array(0)))
        go, start, axis = self.constant(np.array(True)), self.weights(1, hidden), self.ints(1)
        cuts = [self.ints(at * hidden) for at in range(5)]
        gates = "".join(f"{gate} = Slice (sums, {cuts[at]}, {cuts[at + 1]}, {axis}) " for at, gate in enumerate("ifgo"))
        row, name = f"float[1,{hidden}]", f"v{len(self._nodes)}"
        self._nodes.append(f"""{name}_h, {name}_c, {name} = Loop ({length}, {go}, {start}, {start})
          <body = b (int64 t, bool more, {row} h, {row} c) => (bool again, {row} h2, {row} cell, {row} y) {{
            again = Identity (more) x = Gather ({x}, t) both = Concat <axis = 1> (x, h)
            product = MatMul (both, {self.weights(width + hidden, 4 * hidden, inputs=hidden)})
            sums = Add (product, {self.weights(4 * hidden)}) {gates}
            si = Sigmoid (i) sf = Sigmoid (f) tg = Tanh (g) so = Sigmoid (o) kept = Mul (sf, c) new = Mul (si, tg)
            cell = Add (kept, new) tc = Tanh (cell) h2 = Mul (so, tc) y = Identity (h2) }}>""")
        return name

    def lstm_steps(self, x: str, steps: int, hidden: int) -> str:
        """At batch 1, as a traced for loop exports: the nodes of each step, one after the other."""
        w, r = (self.weights(hidden, 4 * hidden, inputs=hidden) for _ in range(2))
        bias, axis, outputs = self.weights(4 * hidden), self.ints(0), []
        h = c = self.constant(np.zeros((1, hidden), np.float32))
        for step in range(steps):
            sums = self.op("Gemm", h, r, self.op("Gemm", self.op("Gather", x, self.constant(np.array(step))), w, bias))
            i, f, g, o = (f"{sums}_{gate}" for gate in "ifgo")
            self._nodes.append(f"{i}, {f}, {g}, {o} = Split <axis = 1> ({sums})")
            kept = self.op("Mul", self.op("Sigmoid", f), c)
            c = self.op("Add", kept, self.op("Mul", self.op("Sigmoid", i), self.op("Tanh", g)))
            h = self.op("Mul", self.op("Sigmoid", o), self.op("Tanh", c))
            outputs.append(self.op("Unsqueeze", h, axis))
        return self.op("Concat <axis = 0>", *outputs)

    def save(self, output: str, rank: int, path: Path) -> Example:
        outputs = [f"float[{','.join('?' * rank)}] {output}", *self._next_states]
        signature = f"({', '.join(self._inputs)}) => ({', '.join(outputs)})"
        model = onnx.parser.parse_model(
            f'<ir_version: 8, opset_import: ["" : 17]> g {signature} {{ {" ".join(self._nodes)} }}'
        )
        model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in self._constants.items())
        onnx.save(model, path)
        return path, self._feeds


def stack(op: str, x: NDArray[np.float32], hidden: int, layers: int, path: Path) -> Example:
    """Forward layers, of any length and batch."""
    g = Graph()
    value, axis = g.input(x, f"T,N,{x.shape[2]}"), g.ints(1)
    for at in range(layers):
        value = g.op("Squeeze", g.layer(op, value, hidden if at else x.shape[2], hidden), axis)
    return g.save(value, 3, path)


def fixed_layer(op: str, x: NDArray[np.float32], hidden: int, direction: str, path: Path) -> Example:
    g = Graph()
    return g.save(g.layer(op, g.input(x), x.shape[2], hidden, direction), 4, path)


def lstm_loop(x: NDArray[np.float32], path: Path) -> Example:
    g, size = Graph(), x.shape[2]
    return g.save(g.lstm_loop(g.input(x, f"T,1,{size}"), size, size), 3, path)


def lstm_steps(x: NDArray[np.float32], path: Path) -> Example:
    g = Graph()
    return g.save(g.lstm_steps(g.input(x), len(x), x.shape[2]), 3, path)
