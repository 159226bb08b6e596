"""Tries the built-in targets in the runtimes themselves. A runtime that is not installed is left out."""

from __future__ import annotations

import argparse
import dataclasses
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from cases import case_of, operator_cases, random_layer
from installed import PROGRAM, PYTHONS, ROOT, Case, Verdict, install, install_from_npm, is_installed, judge
from page import try_the_page
from random_chains import random_chain
from random_operators import DRAWS, random_operator

OUTCOMES = ("agrees", "listed", "fails", "differs")
FORMS = {"native": "native", "scan": "Scan", "loop": "Loop", "unrolled": "unrolled"}
KEPT_FORMS = {"Loop": "Loop", "Steps": "unrolled"}


def with_fixed_shapes(case: Case) -> Case:
    flags = [f"--shape={name}={','.join(map(str, array.shape))}" for name, array in case.feeds.items()]
    return dataclasses.replace(case, flags=flags)


def as_loop(case: Case) -> Case:
    """A target that has the layer's operator gets that back."""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(case.model, path := Path(folder) / "loop.onnx")
        subprocess.run([PROGRAM, path, path, "--to=loop"], check=True, capture_output=True)
        return dataclasses.replace(case, model=onnx.load(path))


def judge_as_a_user_would(cases: list[Case], runtime: str, target: str) -> list[tuple[Verdict, bool]]:
    """Fixes the shapes where the conversion says that it needs that. Gives each verdict, and whether it did."""
    first = judge(cases, runtime, target)
    again = [
        at
        for at, verdict in enumerate(first)
        if verdict.outcome == "listed" and re.search("--dim|--shape", verdict.detail)
    ]
    second = dict(zip(again, judge([with_fixed_shapes(cases[at]) for at in again], runtime, target), strict=True))
    return [(second.get(at, verdict), at in second) for at, verdict in enumerate(first)]


def groups_of_cases(given: argparse.Namespace) -> dict[str, list[Case]]:
    layers, operators, chains = (range(given.seed, given.seed + n) for n in (given.layers, given.each, given.chains))
    return {
        "layers": [random_layer(seed) for seed in layers],
        "Loops": [as_loop(random_layer(seed)) for seed in layers[::2]],
        "operators": [random_operator(op, seed) for op in DRAWS for seed in operators],
        "chains": [random_chain(seed) for seed in chains],
        "ONNX's": list(operator_cases()) if given.onnx_cases else [],
    }


def sweep(runtimes: list[str], target: str | None, groups: dict[str, list[Case]]) -> bool:
    """Returns whether no runtime gave another result in silence."""
    print("runtime     cases     ", *(f"{outcome:>7}" for outcome in OUTCOMES))
    faults = []
    for runtime in runtimes:
        for name, cases in filter(lambda group: group[1], groups.items()):
            verdicts = [verdict for verdict, _ in judge_as_a_user_would(cases, runtime, target or runtime)]
            counts = Counter[str](verdict.outcome for verdict in verdicts)
            print(f"{runtime:<11} {name:<10}", *(f"{counts[outcome]:7}" for outcome in OUTCOMES), flush=True)
            faults += [(runtime, c, v) for c, v in zip(cases, verdicts, strict=True) if v.outcome in OUTCOMES[2:]]
    for runtime, case, verdict in faults:
        print(f"\n{runtime} {verdict.outcome}: {case.name}\n  {' '.join(verdict.detail.split())[-300:]}")
    return all(verdict.outcome != "differs" for _, _, verdict in faults)


def test_models() -> list[Case]:
    cases = []
    for path in sorted((ROOT / "test_models").glob("*.onnx")):
        model = onnx.load(path)
        sizes = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
        features = np.random.default_rng(0).normal(size=sizes if all(sizes) else (6, 2, 8)).astype(np.float32)
        feeds = {"features": features, "lengths": np.array([4, 6]), "state": np.linspace(-1, 1, 48, dtype="float32")}
        cases.append(case_of(path.name, model, {each.name: feeds[each.name] for each in model.graph.input}))
    return cases


def cell(original: Verdict, converted: Verdict, has_fixed_shapes: bool) -> str:
    before = {"agrees": "runs", "differs": "**wrong**"}.get(original.outcome, "fails")
    before += "‡" * original.used_the_processor
    if converted.outcome == "agrees":
        nodes = (node for node in converted.report["nodes"] if node["outcome"] != "removed")
        forms = sorted({FORMS.get(node["outcome"]) or KEPT_FORMS[node["op"]] for node in nodes}) or ["runs"]
        return f"{before} → {', '.join(forms)}{'†' * has_fixed_shapes}"
    if converted.outcome == "listed":
        return (
            f"{before} → lacks {', '.join(converted.report['unsupported'])}"
            if converted.report
            else f"{before} → refused"
        )
    return f"{before} → {'fails' if converted.outcome == 'fails' else '**wrong**'}"


def write_table(runtimes: list[str]) -> None:
    cases = test_models()
    columns = [[f"`{case.name}`" for case in cases]]
    for runtime in runtimes:
        pairs = zip(judge(cases, runtime, None), judge_as_a_user_would(cases, runtime, runtime), strict=True)
        columns.append([cell(original, *converted) for original, converted in pairs])
    rows = [["Model", *(f"`{name}`" for name in runtimes)], ["---"] * len(columns), *zip(*columns, strict=True)]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page = ROOT / "docs/runtimes.md"
    page.write_text(re.sub(r"(?m)^\| Model \|.*\n(\|.*\n)*", lambda _: table, page.read_text(), count=1))
    print(table, end="")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev runtimes", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("install", help="install the runtimes in build-runtimes/, or in $SCANIFY_RUNTIMES")
    commands.add_parser("table", help="regenerate the table in docs/runtimes.md")
    commands.add_parser("page", help="try examples/browser/ in Chromium; it installs what it needs from npm")
    flags = commands.add_parser("sweep", help="convert random nodes for each runtime, and run them there")
    flags.add_argument("--runtime", choices=list(PYTHONS), action="append", help="only this one (repeatable)")
    flags.add_argument("--target", help="a target file, in the place of the runtime's built-in one")
    flags.add_argument("--seed", type=int, default=0)
    flags.add_argument("--layers", type=int, default=200, help="how many recurrent layers")
    flags.add_argument("--each", type=int, default=10, help="how many nodes of each other operator")
    flags.add_argument("--chains", type=int, default=1000, help="how many chains of 2 to 6 nodes")
    flags.add_argument("--onnx-cases", action="store_true", help="also ONNX's own cases for its operators")
    given = parser.parse_args()
    if given.command == "install":
        return install()
    if given.command == "page":
        install_from_npm()
        sys.exit(0 if try_the_page() else 1)
    wanted = getattr(given, "runtime", None) or list(PYTHONS)
    runtimes = [name for name in wanted if is_installed(name)]
    if runtimes != wanted:
        print("not installed:", *(name for name in wanted if name not in runtimes), file=sys.stderr)
    if not runtimes or (given.command == "table" and runtimes != wanted):
        sys.exit("see ./dev runtimes install")
    if given.command == "table":
        return write_table(runtimes)
    sys.exit(0 if sweep(runtimes, given.target, groups_of_cases(given)) else 1)


if __name__ == "__main__":
    main()
