"""The models that the benchmark times, with random weights."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
RANDOM = np.random.default_rng(0)


def normal(*shape: int, scale: float = 1) -> NDArray[np.float32]:
    return RANDOM.standard_normal(shape, np.float32) * np.float32(scale)


def _save(graph: str, weights: dict[str, NDArray[np.float32]], path: Path) -> Path:
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + graph)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(values, name) for name, values in weights.items())
    onnx.save(model, path)
    return path


def stack(op: str, width: int, hidden: int, layers: int, path: Path) -> Path:
    """Forward layers as PyTorch exports them, of any length and batch."""
    rows = GATES[op] * hidden
    attributes = f"hidden_size = {hidden}" + ", linear_before_reset = 1" * (op == "GRU")
    nodes, weights = "one = Constant <value_ints = [1]> ()", {}
    for at in range(layers):
        nodes += f" y{at} = {op} <{attributes}> (x{at}, W{at}, R{at}, B{at}) x{at + 1} = Squeeze (y{at}, one)"
        weights[f"W{at}"] = normal(1, rows, hidden if at else width, scale=0.5 / hidden**0.5)
        weights[f"R{at}"] = normal(1, rows, hidden, scale=0.5 / hidden**0.5)
        weights[f"B{at}"] = normal(1, 2 * rows, scale=0.1)
    return _save(f"g (float[T,N,{width}] x0) => (float[T,N,{hidden}] x{layers}) {{ {nodes} }}", weights, path)


def lstm_loop(size: int, path: Path) -> Path:
    """An LSTM as a for loop exports: one product over the input and the state, cut up by Slices."""
    row = f"float[1,{size}]"
    cuts = "".join(f"cut{at} = Constant <value_ints = [{at * size}]> () " for at in range(5))
    gates = "".join(f"{gate} = Slice (sums, cut{at}, cut{at + 1}, one) " for at, gate in enumerate("ifgo"))
    graph = f"""g (float[T,1,{size}] x0) => (float[T,1,{size}] Y) {{
      {cuts} one = Constant <value_ints = [1]> () zero = Constant <value_int = 0> ()
      go = Constant <value = bool {{1}}> () shape = Shape (x0) length = Gather (shape, zero)
      last_h, last_c, Y = Loop (length, go, start, start) <body = b (int64 t, bool more, {row} h, {row} c)
          => (bool again, {row} h2, {row} c2, {row} y) {{
        again = Identity (more) x = Gather (x0, t) both = Concat <axis = 1> (x, h)
        product = MatMul (both, W) sums = Add (product, B) {gates}
        si = Sigmoid (i) sf = Sigmoid (f) tg = Tanh (g) so = Sigmoid (o)
        kept = Mul (sf, c) new = Mul (si, tg) c2 = Add (kept, new) tc = Tanh (c2) h2 = Mul (so, tc) y = Identity (h2)
      }}> }}"""
    weights = {"W": normal(2 * size, 4 * size, scale=0.5 / size**0.5), "B": normal(4 * size), "start": normal(1, size)}
    return _save(graph, weights, path)
