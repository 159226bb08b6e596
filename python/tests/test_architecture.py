"""What docs/architecture.md says of the source."""

import re
from fnmatch import fnmatch
from pathlib import Path

import onnx_scanify
from onnx_scanify import _native

ROOT = Path(__file__).parents[2]
SOURCES = [path for top in ("onnx_rewrite", "include", "src", "python") for path in (ROOT / top).rglob("*.[ch]pp")]
TABLE = (ROOT / "docs/architecture.md").read_text().split("## The folders")[1].split("\n## ")[0]
ROWS = [re.findall(r"`(.+?)`", line.split("|")[1]) for line in TABLE.splitlines() if line.startswith("| `")]


def row_of(path):
    rows = [at for at, row in enumerate(ROWS) if any(fnmatch(path, re.sub("/$", "/*", each)) for each in row)]
    assert len(rows) == 1, f"{path} is in {len(rows)} rows of the table"
    return rows[0]


def test_no_include_points_down_the_table():
    assert SOURCES
    for source in SOURCES:
        own = row_of(str(source.relative_to(ROOT)))
        for header in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
            assert row_of(re.sub("^scanify/", "include/scanify/", header)) <= own, f"{source} includes {header}"


def test_python_declares_the_type_of_each_flag():
    flags = {name for name in dir(_native.Options) if not name.startswith("_")}
    assert flags == set(onnx_scanify.Options.__annotations__)
