"""The other runtimes: installing them, and judging a converted model in one."""

from __future__ import annotations

import copy
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray

Array = NDArray[Any]

ROOT = Path(__file__).parents[1]
PROGRAM = ROOT / "build/onnx-scanify"
HOME = Path(os.environ.get("SCANIFY_RUNTIMES", ROOT / "build-runtimes")).absolute()
BROWSERS = ["webgl", "webgpu", "webgpu-jsep"]
PYTHONS = {
    "openvino": HOME / "opencv/bin/python",
    "opencv": HOME / "opencv/bin/python",
    "opencv4": Path("/usr/bin/python3"),
    "onnx2torch": HOME / "torch/bin/python",
    "tract": Path(sys.executable),
} | dict.fromkeys(BROWSERS, Path(sys.executable))
NODE_MODULES = HOME / "web/node_modules"
NODE_PACKAGES = ["tractjs@0.4.0", "onnxruntime-web@1.31.1", "playwright-core@1.66.1"]
NODE_ENVIRONMENT = os.environ | {"NODE_PATH": str(NODE_MODULES)}
TOLERANCE = 1e-4  # As a share of the largest expected magnitude, or of 1.


def install_from_npm() -> None:
    flags = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *flags, "--prefix", str(NODE_MODULES.parent), *NODE_PACKAGES], check=True)


def install() -> None:
    """All but OpenCV 4 and the browser, which are Debian's python3-opencv and chromium."""
    conda = os.environ["SCANIFY_CONDA"]  # From ./dev.
    environments = {"opencv": ["py-opencv=5.0.0"], "torch": ["python=3.11", "pytorch-cpu=2.10", "onnx2torch=1.5.15"]}
    for name, packages in environments.items():
        if not (HOME / name).exists():
            subprocess.run([conda, "create", "-y", "-p", HOME / name, "-c", "conda-forge", *packages], check=True)
    if shutil.which("npm"):
        install_from_npm()


def is_installed(runtime: str) -> bool:
    if runtime == "tract":
        return (NODE_MODULES / "tractjs").exists()
    if runtime in BROWSERS:
        return (NODE_MODULES / "onnxruntime-web").exists() and shutil.which("chromium") is not None
    check = "import cv2; assert cv2.__version__[0] == '4'" if runtime == "opencv4" else ""
    return (
        PYTHONS[runtime].exists()
        and not subprocess.run([PYTHONS[runtime], "-c", check], capture_output=True).returncode
    )


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    feeds: dict[str, Array]
    expected: list[Array]
    flags: list[str] = field(default_factory=list)


@dataclass
class Verdict:
    """With "listed", the conversion itself said that the result would not run."""

    outcome: Literal["agrees", "listed", "fails", "differs"]
    detail: str = ""
    report: dict[str, Any] = field(default_factory=dict)
    used_the_processor: bool = False  # The runtime was to use the graphics card.


def _prepare(case: Case, target: str | None, folder: Path) -> Verdict:
    folder.mkdir()
    model = folder / "model.onnx"
    # PyTorch's default exporter puts the weights in a file of their own, which not every runtime reads.
    onnx.save(copy.deepcopy(case.model), model, save_as_external_data=target is not None)
    report: dict[str, Any] = {}
    if target is not None:
        flags = ["--target", target, "--allow-unsupported", "--report=/dev/stdout", *case.flags]
        done = subprocess.run([PROGRAM, model, model, "--quiet", *flags], capture_output=True, text=True)
        if done.returncode != 0:
            return Verdict("fails" if "fault in" in done.stderr or done.returncode != 1 else "listed", done.stderr)
        report = json.loads(done.stdout)
        if report["unsupported"] or re.search(
            "needs inputs of fixed|that no node reads|takes no input or", done.stderr
        ):
            return Verdict("listed", done.stderr, report)
    graph = onnx.load(model).graph
    inputs = [each.name for each in graph.input if each.name in case.feeds]
    for at, name in enumerate(inputs):
        np.save(folder / f"input_{at}.npy", case.feeds[name])
    (folder / "job.json").write_text(json.dumps({"inputs": inputs, "outputs": [each.name for each in graph.output]}))
    return Verdict("agrees", report=report)


def _compare(case: Case, folder: Path, report: dict[str, Any]) -> Verdict:
    """Only the elements count, since OpenCV adds and drops axes of size 1."""
    if (folder / "error.txt").exists():
        return Verdict("fails", (folder / "error.txt").read_text(), report)
    for at, expected in enumerate(case.expected):
        file = folder / f"output_{at}.npy"
        wanted = expected.astype(np.float64).ravel()
        got = np.load(file).astype(np.float64).ravel() if file.exists() else np.empty(0)
        if got.size != wanted.size:
            return Verdict("differs", f"output {at} has {got.size} elements, not {wanted.size}", report)
        limit = (1e-2 if expected.dtype == np.float16 else TOLERANCE) * np.abs(wanted).max(initial=1)
        if not np.all(np.abs(got - wanted) <= limit):
            return Verdict("differs", f"output {at} is off by {np.abs(got - wanted).max():.1e}", report)
    used_the_processor = (folder / "processor.txt").exists()
    if used_the_processor and report:
        return Verdict("fails", "unannounced, on the processor: " + (folder / "processor.txt").read_text(), report)
    return Verdict("agrees", report=report, used_the_processor=used_the_processor)


def judge(cases: Sequence[Case], runtime: str, target: str | None) -> list[Verdict]:
    """Converts each case for the target, if there is one, and runs it."""
    workers = os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(workers) as pool:
        folders = [Path(scratch, str(number)) for number in range(len(cases))]
        verdicts = list(pool.map(lambda case, folder: _prepare(case, target, folder), cases, folders))
        ready = [folder for folder, verdict in zip(folders, verdicts, strict=True) if verdict.outcome == "agrees"]
        command: list[Path | str] = [PYTHONS[runtime], "-B", Path(__file__).with_name("worker.py"), runtime]

        def work(share: int) -> None:
            subprocess.run([*command, *ready[share::workers]], env=NODE_ENVIRONMENT, capture_output=True, check=True)

        list(pool.map(work, range(workers)))
        return [
            _compare(case, folder, verdict.report) if verdict.outcome == "agrees" else verdict
            for case, folder, verdict in zip(cases, folders, verdicts, strict=True)
        ]
