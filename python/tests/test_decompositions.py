"""Random nodes, decomposed for targets that lack their operator, or restrict it, and run in ONNX Runtime."""

import json
import random

import numpy as np
import onnx
import onnx_scanify
import pytest
from cases import case_of, random_layer
from random_chains import random_chain
from random_operators import DRAWS, random_operator

ALL = sorted({*DRAWS, "Cast", "Equal", "Greater", "Less", "Or", "Shape"})
HAS_NO_DECOMPOSITION = {"Add", "ArgMax", "Concat", "Conv", "CumSum", "Erf", "Exp", "Log", "Mul", "Reshape", "Transpose"}
HAS_NO_DECOMPOSITION |= {"AveragePool", "MaxPool", "ReduceMax", "ReduceProd", "Resize"}
# These have a decomposition only for some operands, as a Gather has for constant indices. All others have one for any.
DECOMPOSED_OF_16 = {"ConvTranspose": 5, "Gather": 11, "MatMul": 12, "Max": 7, "Min": 7, "Where": 4}
NEWER_THAN_OPENCV_4 = {"CumSum", "DepthToSpace", "Einsum", "Gather", "OneHot", "Resize", "ScatterND"}


def check(case, optimize=True, **options):
    """Returns the report."""
    result, report = onnx_scanify.convert(case.model, allow_unsupported=True, **options)
    onnx.checker.check_model(result, full_check=True)
    if any(attribute.name == "layout" for node in result.graph.node for attribute in node.attribute):
        result, _ = onnx_scanify.convert(result)  # ONNX Runtime has no kernel for it.
    for actual, wanted in zip(case_of("", result, case.feeds, optimize).expected, case.expected, strict=True):
        limit = 2e-5 * np.abs(wanted).max(initial=1)
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=limit, strict=True, err_msg=f"{case.name} {options}")
    return report


def check_without(lacking, case, tmp_path):
    """Returns whether the result does without those operators."""
    (tmp_path / "target.json").write_text(json.dumps({"operators": sorted(set(ALL) - lacking)}))
    report = check(case, target=tmp_path / "target.json")
    assert {k: v for k, v in report["operators"].items() if k in lacking} == report["unsupported"]
    return not report["unsupported"]


@pytest.mark.parametrize("op", sorted(DRAWS.keys() - HAS_NO_DECOMPOSITION))
def test_an_operator_that_the_target_lacks(op, tmp_path):
    decomposed = sum(check_without({op}, random_operator(op, seed), tmp_path) for seed in range(16))
    assert decomposed >= DECOMPOSED_OF_16.get(op, 16)


@pytest.mark.parametrize("op", sorted(DRAWS.keys() - HAS_NO_DECOMPOSITION))
def test_a_target_that_lacks_many_operators(op, tmp_path):
    for seed in range(1, 16):
        others = random.Random(seed).sample(sorted(set(ALL) - HAS_NO_DECOMPOSITION), seed * 2)
        check_without({op, *others}, random_operator(op, seed), tmp_path)


def make_the_first_axis_dynamic(case):
    case.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "N"
    for output in case.model.graph.output:
        for dim in output.type.tensor_type.shape.dim:
            dim.Clear()


@pytest.mark.parametrize("target", onnx_scanify.targets())
def test_each_built_in_target(target):
    for op in DRAWS:
        for seed in range(6):
            case = random_operator(op, seed)
            if seed >= 4:
                make_the_first_axis_dynamic(case)
            try:
                check(case, target=target)
            except onnx_scanify.Error as error:
                is_too_new = target == "opencv4" and op in NEWER_THAN_OPENCV_4
                needs_variable_weights = op == "STFT" and len(case.feeds) > 1
                assert (is_too_new or needs_variable_weights) and "cannot lower" in str(error)
    for seed in range(40):
        case = random_layer(seed)
        check(case, target=target, shape={"X": case.feeds["X"].shape})


def test_chains_for_each_built_in_target():
    for seed in range(100):
        case = random_chain(seed)
        for target in onnx_scanify.targets():
            check(case, optimize=False, target=target)
