"""Fits an ONNX sequence model to where it has to run, and keeps what it computes.

Each keyword argument does what the command line's flag of that name does.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, Unpack, cast

from . import _native
from ._native import can_verify
from ._options import CompareOptions, Options, native_options
from ._report import (
    BranchInputReport,
    CommandReport,
    FileReport,
    FreedSizeReport,
    ModelReport,
    NodeReport,
    OutputReport,
    Report,
    SequenceReport,
    StateReport,
    StreamReport,
    TimeReport,
    ValueReport,
    Verification,
)
from ._streamer import Streamer

if TYPE_CHECKING:
    from onnx import ModelProto

    from ._native import Progress

    Source: TypeAlias = ModelProto | bytes | str | os.PathLike[str]

__version__ = _native.version()
__all__ = [
    "BranchInputReport",
    "CommandReport",
    "CompareOptions",
    "Conversion",
    "Error",
    "FileReport",
    "FreedSizeReport",
    "ModelReport",
    "NodeReport",
    "Options",
    "OutputReport",
    "Report",
    "SequenceReport",
    "StateReport",
    "StreamReport",
    "Streamer",
    "TimeReport",
    "ValueReport",
    "Verification",
    "VerificationError",
    "can_verify",
    "compare",
    "convert",
    "convert_file",
    "inspect",
    "targets",
]


class Error(Exception):
    """The input or the output could not be handled. Nothing was written. `report` holds what was found until then."""

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report


class VerificationError(Error):
    """The result differs from the original, or the two could not be compared."""


class Conversion(NamedTuple):
    model: ModelProto
    report: Report


def _source(model: Source) -> bytes | Path:
    if isinstance(model, str | os.PathLike):
        return Path(model)
    if isinstance(model, bytes):
        return model
    if not hasattr(model, "opset_import"):
        raise TypeError(f"a model is an onnx.ModelProto, its bytes or a path, not {type(model).__name__}")
    return bytes(model.SerializeToString())


def _report(text: str) -> Report:
    return cast(Report, json.loads(text))


def convert(model: Source, *, progress: Progress = None, **options: Unpack[Options]) -> Conversion:
    """Returns the converted model, of up to 2 GiB, and its report. Needs the onnx package."""
    from onnx import load_model_from_string

    with native_options(options, Options) as native:
        result, report = _native.convert(_source(model), native, progress)
    return Conversion(load_model_from_string(result), _report(report))


def convert_file(
    model: Source, output: str | os.PathLike[str], *, progress: Progress = None, **options: Unpack[Options]
) -> Report:
    """Writes the converted model, of any size, whole or not at all."""
    with native_options(options, Options) as native:
        return _report(_native.convert_file(_source(model), Path(output), native, progress))


def inspect(model: Source, *, target: str | os.PathLike[str] | None = None, progress: Progress = None) -> Report:
    """Tells what the model is, and which flags convert it. With `target`, those are for that runtime."""
    with native_options({"target": target}, Options) as native:
        return _report(_native.inspect(_source(model), native, progress))


def compare(
    expected: Source, actual: Source, *, progress: Progress = None, **options: Unpack[CompareOptions]
) -> Verification:
    """Runs both models in ONNX Runtime. A difference is a result, not an exception: look at "passed"."""
    with native_options(options, CompareOptions) as native:
        report = _report(_native.compare(_source(expected), _source(actual), native, progress))
    return cast(Verification, report["verification"])


def targets() -> dict[str, dict[str, object]]:
    """The built-in targets by name, each as its JSON file has it."""
    return {name: json.loads(text) for name, text in _native.targets().items()}
