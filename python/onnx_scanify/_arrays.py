"""The library reads inputs from files, so arrays are written to temporary ones."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from ._native import SampleSource

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


_MOST_IN_A_FILE = 64


def _is_path(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


@contextmanager
def _folder(description: str) -> Iterator[Path]:
    """Errors then show the description, since the files are none of the caller's."""
    from . import Error

    with tempfile.TemporaryDirectory() as folder:
        try:
            yield Path(folder)
        except Error as error:

            def describe(path: re.Match[str]) -> str:
                return description + (f"[{path[1]}]" if path[1] else "")

            error.args = (re.sub(rf"'{re.escape(folder)}(?:/test_data_set_(\d+))?[^']*'", describe, str(error)),)
            raise


def as_file(description: str, value: object, cleanup: ExitStack) -> Path:
    if _is_path(value):
        return Path(value)
    import numpy

    path = cleanup.enter_context(_folder(f"the array {description}")) / "input.npy"
    numpy.save(path, numpy.asarray(value), allow_pickle=False)
    return path


def _stack_files(name: str, samples: object, cleanup: ExitStack) -> Iterator[Path]:
    """Samples that come one by one may differ in length. Neighbours of one shape share a file."""
    if not isinstance(samples, list | tuple | Iterator):
        yield as_file(f"samples[{name!r}]", samples, cleanup)
        return
    import numpy

    start = 0
    for shape, alike in groupby(samples, lambda each: None if _is_path(each) else numpy.shape(each)):
        if shape is None:
            yield from map(Path, alike)
            continue
        while stack := list(islice(alike, _MOST_IN_A_FILE)):
            yield as_file(f"samples[{name!r}][{start}:{start + len(stack)}]", stack, cleanup)
            start += len(stack)


def _write_set(feeds: Mapping[str, ArrayLike], folder: Path) -> None:
    import numpy
    import onnx

    folder.mkdir()
    for number, (name, value) in enumerate(feeds.items()):
        array = numpy.asarray(value)
        tensor = onnx.numpy_helper.from_array(array.astype(array.dtype.newbyteorder("="), copy=False), name)
        onnx.save_tensor(tensor, str(folder / f"input_{number}.pb"))


def _folders(items: Iterable[Any], cleanup: ExitStack) -> Iterator[Path]:
    """Takes one item at a time, so a generator's samples are never all in memory."""
    for are_paths, group in groupby(items, _is_path):
        if are_paths:
            yield from map(Path, group)
            continue
        folder = cleanup.enter_context(_folder("samples"))
        for number, feeds in enumerate(group):
            if not isinstance(feeds, Mapping):
                raise ValueError("samples must name their inputs, as in {'x': array} or [{'x': sample}, ...]")
            _write_set(feeds, folder / f"test_data_set_{number}")
        yield folder


def sample_sources(samples: Any, cleanup: ExitStack) -> list[SampleSource]:  # noqa: ANN401
    if isinstance(samples, Mapping):
        sources = [
            SampleSource(path, name) for name, value in samples.items() for path in _stack_files(name, value, cleanup)
        ]
    else:
        items = [samples] if _is_path(samples) else samples
        sources = [SampleSource(folder, "") for folder in _folders(items, cleanup)]
    if not sources:
        raise ValueError("samples is empty; a generator can be used only once")
    return sources
