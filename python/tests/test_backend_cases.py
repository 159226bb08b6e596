"""ONNX's own cases for its operators, from the installed package."""

import contextlib
import functools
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


def run(model, feeds):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def check_outputs(results, expected, name):
    for actual, wanted in zip(results, expected, strict=True):
        if wanted.dtype.kind == "f":
            error = 2e-3 if wanted.dtype == np.float16 else 1e-5
            np.testing.assert_allclose(actual, wanted, rtol=1e-3, atol=error, strict=True, err_msg=name)
        else:
            np.testing.assert_array_equal(actual, wanted, strict=True, err_msg=name)


def test_the_cases_are_installed():
    assert len(CASES) >= 12


@pytest.mark.parametrize("to", ["scan", "loop", "unroll"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, to):
    model, _ = onnx_scanify.convert(case / "model.onnx", to=to)
    assert not {"RNN", "GRU", "LSTM"} & {node.op_type for node in model.graph.node}
    feeds = dict(zip((each.name for each in model.graph.input), tensors(case, "input"), strict=True))
    for actual, expected in zip(run(model, feeds), tensors(case, "output"), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-7, strict=True)


def at_oldest_opset(case):
    """The case at the first opset at which it is valid and runs, with its feeds and its outputs there."""
    model = onnx.load(case / "model.onnx")
    values = [*model.graph.input, *model.graph.output]
    if (
        len(model.graph.node) > 1
        or model.graph.node[0].domain
        or not all(v.type.HasField("tensor_type") for v in values)
    ):
        return None
    feeds = dict(zip((each.name for each in model.graph.input), tensors(case, "input"), strict=True))
    model.ir_version = 10
    for opset in range(7, 21):
        model.opset_import[0].version = opset
        with contextlib.suppress(Exception):
            onnx.checker.check_model(model, full_check=True)
            return model, feeds, run(model, feeds)
    return None


def test_raising_the_opset_keeps_each_operators_meaning():
    raised, refused = 0, set()
    for case in sorted(DATA.glob("test_*")):
        is_random = any(word in case.name for word in ("random", "bernoulli", "training"))
        if is_random or not (oldest := at_oldest_opset(case)):
            continue
        model, feeds, expected = oldest
        try:
            result, _ = onnx_scanify.convert(model, opset=21)
        except onnx_scanify.Error:
            refused.add(model.graph.node[0].op_type)
            continue
        check_outputs(run(result, feeds), expected, case.name)
        raised += 1
    assert raised > 700
    assert refused == {"Hardmax", "Scan"}


@functools.cache
def runnable_cases():
    """Each case of one node that ONNX Runtime runs, with its feeds and its outputs there."""
    found = []
    for case in sorted(DATA.glob("test_*")):
        model = onnx.load(case / "model.onnx")
        is_random = any(word in case.name for word in ("random", "bernoulli", "training"))
        has_tensors = all(v.type.HasField("tensor_type") for v in (*model.graph.input, *model.graph.output))
        if is_random or not has_tensors or len(model.graph.node) > 1 or model.opset_import[0].version < 7:
            continue
        feeds = dict(zip((each.name for each in model.graph.input), tensors(case, "input"), strict=True))
        model.ir_version = max(model.ir_version, 4)
        with contextlib.suppress(Exception):
            found.append((case.name, model, feeds, run(model, feeds)))
    return found


def with_constants(model, feeds, fed):
    """Stores all inputs but the first `fed`."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    del model.graph.input[fed:]
    model.graph.initializer.extend(onnx.numpy_helper.from_array(feeds[name], name) for name in list(feeds)[fed:])
    return model, dict(list(feeds.items())[:fed])


@pytest.mark.parametrize(("opset", "least"), [(7, 400), (9, 500), (11, 550), (13, 400), (17, 350)])
def test_lowering_the_opset_keeps_each_operators_meaning(opset, least):
    lowered = 0
    for name, model, feeds, expected in runnable_cases():
        model, feeds = with_constants(model, feeds, 1)
        if model.opset_import[0].version <= opset:
            continue
        try:
            result, _ = onnx_scanify.convert(model, opset=opset, to="unroll" if opset < 9 else "scan")
        except onnx_scanify.Error as error:
            assert str(error).startswith(("cannot lower", "cannot raise Scan")), name
            continue
        onnx.checker.check_model(result, full_check=True)
        assert result.opset_import[0].version == opset
        with contextlib.suppress(onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented):  # For some types.
            check_outputs(run(result, feeds), expected, name)
            lowered += 1
    assert lowered > least


def test_folding_gives_what_each_operator_computes():
    folded = 0
    for name, model, feeds, expected in runnable_cases():
        result, report = onnx_scanify.convert(with_constants(model, feeds, 0)[0], simplify=True)
        check_outputs(run(result, {}), expected, name)
        folded += set(report["operators"]) == {"Identity"}
    assert folded > 400


def with_its_sizes_measured(model):
    """Frees every size of the first input, and makes an output of each size of that and of the first output."""
    graph = model.graph
    measured = [graph.input[0], graph.output[0]]
    for axis, dim in enumerate(measured[0].type.tensor_type.shape.dim):
        dim.dim_param = f"size_{axis}"
    sizes = []
    for info in measured:
        graph.node.append(onnx.helper.make_node("Shape", [info.name], [f"{info.name}/shape"]))
        for axis in range(len(info.type.tensor_type.shape.dim)):
            sizes.append(f"{info.name}/{axis}")
            graph.initializer.append(onnx.numpy_helper.from_array(np.int64([axis]), f"{sizes[-1]}/axis"))
            graph.node.append(onnx.helper.make_node("Gather", [f"{info.name}/shape", f"{sizes[-1]}/axis"], [sizes[-1]]))
    graph.node.append(onnx.helper.make_node("Concat", sizes, ["sizes"], axis=0))
    del graph.output[:]
    graph.output.append(onnx.helper.make_tensor_value_info("sizes", onnx.TensorProto.INT64, [len(sizes)]))
    return model


def test_a_free_size_is_followed_rightly_at_every_opset():
    """The simplifier takes two sizes for one if ONNX's inference says so, and that differs from opset to opset."""
    versions = {(each.name, max(each.since_version, 7)) for each in onnx.defs.get_all_schemas_with_history()}
    checked = 0
    for name, model, feeds, expected in runnable_cases():
        if not feeds or next(iter(feeds.values())).ndim == 0 or model.graph.node[0].domain:
            continue
        model, feeds = with_constants(model, feeds, 1)
        model = with_its_sizes_measured(model)
        wanted = [*next(iter(feeds.values())).shape, *expected[0].shape]
        for opset in sorted(version for op, version in versions if op == model.graph.node[0].op_type and version < 22):
            model.opset_import[0].version = opset
            try:
                onnx.checker.check_model(model)
                runs_right = run(model, feeds)[0].tolist() == wanted
            except Exception:  # The case does not exist at this opset.
                continue
            if runs_right:
                result, _ = onnx_scanify.convert(model, simplify=True)
                assert run(result, feeds)[0].tolist() == wanted, f"{name} at opset {opset}"
                checked += 1
    assert checked > 1000
