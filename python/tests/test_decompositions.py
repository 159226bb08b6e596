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

ALL = sorted({*DRAWS, "Cast", "Greater", "Less", "Shape"})
HAS_NO_DECOMPOSITION = {"Add", "ArgMax", "Concat", "Conv", "CumSum", "Erf", "Exp", "Log", "Mul", "Reshape", "Transpose"}
HAS_NO_DECOMPOSITION |= {"AveragePool", "MaxPool", "ReduceMax", "ReduceProd", "Resize"}


def check(case, optimize=True, **options):
    """Returns the report."""
    result, report = onnx_scanify.convert(case.model, allow_unsupported=True, **options)
    onnx.checker.check_model(result, full_check=True)
    for actual, wanted in zip(case_of("", result, case.feeds, optimize).expected, case.expected, strict=True):
        limit = 2e-5 * np.abs(wanted).max(initial=1)
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=limit, strict=True, err_msg=f"{case.name} {options}")
    return report


@pytest.mark.parametrize("op", sorted(DRAWS.keys() - HAS_NO_DECOMPOSITION))
def test_an_operator_that_the_target_lacks(op, tmp_path):
    decomposed = 0
    for seed in range(16):
        lacking = {op, *random.Random(seed).sample(sorted(set(ALL) - HAS_NO_DECOMPOSITION), seed * 2)}
        (tmp_path / "target.json").write_text(json.dumps({"operators": sorted(set(ALL) - lacking)}))
        report = check(random_operator(op, seed), target=tmp_path / "target.json")
        assert {k: v for k, v in report["operators"].items() if k in lacking} == report["unsupported"]
        decomposed += not report["unsupported"]
    assert decomposed > 0


def free_the_first_axis(case):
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
                free_the_first_axis(case)
            try:
                check(case, target=target)
            except onnx_scanify.Error as error:
                assert "cannot lower" in str(error)
    for seed in range(40):
        case = random_layer(seed)
        check(case, target=target, shape={"X": case.feeds["X"].shape})


def test_chains_for_each_built_in_target():
    for seed in range(100):
        case = random_chain(seed)
        for target in onnx_scanify.targets():
            check(case, optimize=False, target=target)
