"""Tries examples/browser/ in Chromium, with each provider."""

from __future__ import annotations

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from cases import case_of
from installed import BROWSERS, NODE_ENVIRONMENT, PROGRAM, ROOT, TOLERANCE

MODEL = ROOT / "test_models/conv_gru.onnx"


def page_agrees(target: str) -> bool:
    """Whether the page shows, frame by frame, what the original gives for the whole sequence."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--target", target, "--stream", "T", "--shape", "features=1,1,8", "--report", "frame.json", "--quiet"]
        subprocess.run([str(PROGRAM), str(MODEL), "frame.onnx", *flags], cwd=folder, check=True)
        command = ["node", str(Path(__file__).with_name("page.js")), target, folder]
        shown = json.loads(subprocess.check_output(command, env=NODE_ENVIRONMENT))

    features = np.sin(0.2 * np.outer(np.arange(30), np.arange(1, 9))).astype(np.float32)[:, np.newaxis]
    expected = case_of(MODEL.name, onnx.load(MODEL), {"features": features}).expected[0][:, 0]
    scores = np.array([row.split() for row in shown["rows"]], np.float64)
    error = (
        float(np.abs(scores - expected).max() / np.abs(expected).max()) if scores.shape == expected.shape else np.inf
    )
    print(f"{shown['status']}; off by {error:.1e} of the largest score")
    return error <= TOLERANCE


def try_the_page() -> bool:
    return all([page_agrees(target) for target in BROWSERS])
