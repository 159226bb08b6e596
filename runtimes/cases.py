"""Models of one node, with what ONNX Runtime gives for them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from installed import Array, Case
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
ACTIVATIONS = ["Sigmoid", "Tanh", "Relu", "Softsign", "Softplus", "HardSigmoid", "LeakyRelu", "Elu"]


def case_of(name: str, model: onnx.ModelProto, feeds: dict[str, Array], optimize: bool = True) -> Case:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return Case(name, model, feeds, onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds))


def model_of(
    nodes: list[onnx.NodeProto], values: dict[str, Array], fed: list[str], outputs: list[str], opset: int = 17
) -> onnx.ModelProto:
    """The values that are not fed become initializers."""
    inputs = [
        helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(values[k].dtype), values[k].shape) for k in fed
    ]
    stored = [numpy_helper.from_array(array, name) for name, array in values.items() if name not in fed]
    graph = helper.make_graph(nodes, "case", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], stored)
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=helper.find_min_ir_version_for([helper.make_opsetid("", opset)]),
    )
    model = onnx.shape_inference.infer_shapes(model)
    for output in model.graph.output:  # ONNX infers nothing for a few operators.
        output.type.tensor_type.elem_type = output.type.tensor_type.elem_type or onnx.TensorProto.FLOAT
    return model


def random_layer(seed: int) -> Case:
    """Most features are rare, so that many layers are plain enough for a runtime's own kernel."""
    random = np.random.default_rng(seed)
    op = str(random.choice(list(GATES)))
    steps, batch, width, hidden = (int(random.integers(1, most)) for most in (6, 4, 6, 9))
    direction = str(random.choice(["forward", "forward", "reverse", "bidirectional"]))
    sides, rows = 1 + (direction == "bidirectional"), GATES[op] * hidden

    def sometimes(probability: float = 0.15) -> bool:
        return bool(random.random() < probability)

    def normal(scale: float, *shape: int) -> Array:
        return random.normal(0, scale, shape).astype(np.float32)

    values = {
        "X": normal(1, steps, batch, width),
        "W": normal(0.4, sides, rows, width),
        "R": normal(0.2, sides, rows, hidden),
    }
    attributes: dict[str, Any] = {"hidden_size": hidden, "direction": direction}
    if sometimes(0.8):
        values["B"] = normal(0.3, sides, 2 * rows)
    if sometimes():
        values["lengths"] = random.integers(1, steps + 1, batch, np.int32)
    if sometimes(0.5):
        values |= {name: normal(0.7, sides, batch, hidden) for name in ["h0", "c0"][: 1 + (op == "LSTM")]}
    if op == "LSTM" and sometimes():
        values["P"] = normal(0.3, sides, 3 * hidden)
    if op == "LSTM" and sometimes():
        attributes["input_forget"] = 1
    if op == "GRU" and sometimes(0.5):
        attributes["linear_before_reset"] = 1
    if sometimes():
        attributes["clip"] = 0.8
    if sometimes():
        names = [
            str(name)
            for name in random.choice(
                ACTIVATIONS[:5] if op == "RNN" else ACTIVATIONS, sides * min(GATES[op] // 2 + 1, 3)
            )
        ]
        attributes["activations"] = names
    elif sometimes():
        values["X"][0, 0, 0] = 400  # It saturates the gates, but only through one product, so no sum cancels.

    fed = [name for name in values if name == "X" or sometimes(0.5 if name in ("h0", "c0", "lengths") else 0.05)]
    results = ["Y", "Y_h", "Y_c"][: 2 + (op == "LSTM")]
    outputs = [name for name in results if sometimes(0.7)] or ["Y"]
    operands = [name if name in values else "" for name in ["X", "W", "R", "B", "lengths", "h0", "c0", "P"]]
    while not operands[-1]:
        operands.pop()
    while results[-1] not in outputs and sometimes(0.5):
        results.pop()
    nodes = [helper.make_node(op, operands, results, **attributes)]
    if "Y" in outputs and sometimes(0.5):  # So that a wrong shape shows.
        nodes.append(helper.make_node("Softmax", ["Y"], ["shares"]))
        outputs.append("shares")
    shown = {k: v for k, v in attributes.items() if k != "hidden_size"}
    name = f"seed {seed}: {op} {[steps, batch, width, hidden]} {shown} with {list(values)[3:]}, fed {fed}, to {outputs}"
    case = case_of(name, model_of(nodes, values, fed, outputs), {name: values[name] for name in fed})
    if sometimes():
        _put_batch_first(case)
    elif sometimes(0.3):
        _free_the_length(case)
    return case


def _free_the_length(case: Case) -> None:
    for info in (*case.model.graph.input, *case.model.graph.output):
        if info.name in ("X", "Y", "shares"):
            info.type.tensor_type.shape.dim[0].dim_param = "T"
    case.name += ", dynamic length"


def _put_batch_first(case: Case) -> None:
    """ONNX Runtime has no kernel for layout=1, so the results are those of the plain layout, transposed."""
    graph = case.model.graph
    values = case.feeds | {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    values |= {name: values[name].swapaxes(0, 1).copy() for name in ("X", "h0", "c0") if name in values}
    graph.node[0].attribute.append(helper.make_attribute("layout", 1))
    case.model = model_of(list(graph.node), values, list(case.feeds), [each.name for each in graph.output])
    case.feeds = {name: values[name] for name in case.feeds}
    case.expected = [np.moveaxis(array, -2, 0) for array in case.expected]
    case.name += ", layout=1"


def operator_cases() -> Iterator[Case]:
    """ONNX's own cases for each operator, in float32. As in real models, most operands become constants."""
    for folder in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
        model = onnx.load(folder / "model.onnx")
        graph = model.graph
        types = [each.type.tensor_type.elem_type for each in (*graph.input, *graph.output)]
        if (
            len(graph.node) > 1
            or not graph.input
            or {types[0], types[len(graph.input)]} != {onnx.TensorProto.FLOAT}
            or 0 in types
        ):
            continue
        files = [folder / f"test_data_set_0/input_{at}.pb" for at in range(len(graph.input))]
        values = {
            each.name: numpy_helper.to_array(onnx.load_tensor(file))
            for each, file in zip(graph.input, files, strict=True)
        }
        floats = [name for name, array in values.items() if array.dtype == np.float32]
        for fed in [floats[:1], floats][: len(floats)]:
            variant = onnx.ModelProto()
            variant.CopyFrom(model)
            del variant.graph.input[:]
            variant.graph.input.extend(each for each in graph.input if each.name in fed)
            variant.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in values.items() if k not in fed)
            variant.ir_version = max(variant.ir_version, 4)
            name = f"{graph.node[0].op_type} {folder.name}" + (", all fed" if len(fed) > 1 else "")
            try:
                case = case_of(name, variant, {name: values[name] for name in fed})
            except Exception:  # ONNX Runtime has no kernel for it.
                continue
            arrays = [*case.feeds.values(), *case.expected]
            is_random = "training" in name or graph.node[0].op_type in ("Bernoulli", "RandomUniformLike")
            if not is_random and all(a.ndim > 0 and a.size > 0 and np.isfinite(a).all() for a in arrays):
                yield case
