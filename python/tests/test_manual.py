"""The manual shows what the program prints."""

import os
import re
import subprocess
import sys
from pathlib import Path

import onnx_scanify
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
SHOWN = [
    match
    for page in PAGES
    for match in re.findall(
        r"```console\n\$ onnx-scanify ((?:inspect )?test_models/.*)\n((?:.*\n)*?)```", page.read_text()
    )
    if "--samples" not in match[0]
]


def printed(words, folder):
    command = [sys.executable, "-m", "onnx_scanify", *words.split()]
    environment = os.environ | {"PYTHONPATH": str(Path(onnx_scanify.__file__).parents[1])}
    return subprocess.check_output(command, cwd=folder, env=environment, stderr=subprocess.STDOUT, text=True)


def without_measurements(text):
    """They depend on the processor."""
    return re.sub(r"\d\.\de[-+]\d\d", "#", text)


@pytest.mark.parametrize(("words", "output"), SHOWN, ids=[words for words, _ in SHOWN])
def test_a_command_prints_what_is_shown(words, output, tmp_path):
    (tmp_path / "test_models").symlink_to(ROOT / "test_models")
    actual, shown = without_measurements(printed(words, tmp_path)), without_measurements(output)
    assert shown.removeprefix("...\n") in actual if shown.startswith("...") else shown == actual


def test_the_help_leads_with_the_jobs_of_the_readme(tmp_path):
    jobs = re.findall(r"## (.+)\n\n```console\n\$ onnx-scanify \S+ (.+)", (ROOT / "README.md").read_text())
    assert len(jobs) == 5
    text = printed("--help", tmp_path)
    for job, words in jobs:
        assert f"{job}:\n  onnx-scanify in.onnx {words}\n" in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
