"""The manual shows what the program prints."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx_scanify
import onnxruntime
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
SHOWN = [
    match
    for page in PAGES
    for match in re.findall(
        r"```console\n\$ onnx-scanify ((?:inspect )?test_models/.*)\n((?:.*\n)*?)```", page.read_text()
    )
]


def printed(words, folder):
    command = [sys.executable, "-m", "onnx_scanify", *words.split()]
    environment = os.environ | {"PYTHONPATH": str(Path(onnx_scanify.__file__).parents[1])}
    return subprocess.check_output(command, cwd=folder, env=environment, stderr=subprocess.STDOUT, text=True)


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "test_models").symlink_to(ROOT / "test_models")
    np.save(tmp_path / "frames.npy", np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32))
    return tmp_path


def without_measurements(text):
    """They depend on the processor."""
    text = re.sub(r"\d+\.\d dB +\d+ +", "# ", text)
    return re.sub(r"\d\.\de[-+]\d\d", "#", text)


@pytest.mark.parametrize(("words", "output"), SHOWN, ids=[words for words, _ in SHOWN])
def test_a_command_prints_what_is_shown(words, output, checkout):
    actual, shown = without_measurements(printed(words, checkout)), without_measurements(output)
    assert re.fullmatch(re.escape(shown).replace(re.escape("...\n"), r"(?:.*\n)*"), actual), actual


def test_the_loop_over_a_long_file_gives_what_single_calls_give(tmp_path, monkeypatch):
    original = ROOT / "test_models/lstm_frame.onnx"
    onnx_scanify.convert_file(original, tmp_path / "whole.onnx", sequence=True, state={"state": "next_state"})
    monkeypatch.chdir(tmp_path)
    features = np.random.default_rng(0).standard_normal((1100, 8), np.float32)
    names = {"np": np, "onnxruntime": onnxruntime, "features": features}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/sequence.md").read_text(), re.DOTALL)[0], names)
    step, state = onnxruntime.InferenceSession(original), np.zeros(48, np.float32)
    for frame, got in zip(features, names["scores"], strict=True):
        scores, state = step.run(None, {"features": frame, "state": state})
        np.testing.assert_allclose(got, scores, atol=1e-5)


def test_each_job_of_the_readme_is_in_the_help_and_starts_a_page(tmp_path):
    jobs = re.findall(r"^# (.+)\nonnx-scanify (\S+) (.+)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert len(jobs) == 7
    text = printed("--help", tmp_path)
    for job, model, words in jobs:
        assert f"{job}:\n  onnx-scanify in.onnx {words}\n" in text
        start = f"# {job}\n\n```console\n$ onnx-scanify {model} {words}\n"
        assert any(page.read_text().startswith(start) for page in PAGES), job


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
