"""Feeds a model that was converted with `stream`, and holds its states between the calls."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._report import StateReport

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from onnx import ModelProto
    from onnxruntime import InferenceSession

    Arrays = dict[str, NDArray[Any]]

METADATA_KEY = "onnx_scanify.stream"
NEWEST_VERSION = 2


def _steps(array: NDArray[Any], axis: int, start: int, end: int) -> NDArray[Any]:
    return array[(slice(None),) * axis + (slice(start, end),)]


def _length_by(formula: list[list[int]], length: int) -> int:
    for times, plus, over in formula:
        length = (length * times + plus) // over
    return max(length, 0)


class Streamer:
    """Runs a streamed model chunk by chunk. Needs the onnxruntime package.

    `model` is a path, a model, its bytes, or a session that is already loaded. What the calls return, joined to what
    `finish` returns, is the original's output.
    """

    def __init__(self, model: InferenceSession | ModelProto | bytes | str | os.PathLike[str]) -> None:
        from onnxruntime import InferenceSession

        if not isinstance(model, InferenceSession):
            source = model if isinstance(model, bytes | str | os.PathLike) else model.SerializeToString()
            model = InferenceSession(source, providers=["CPUExecutionProvider"])
        text = model.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if text is None:
            raise ValueError("the model is not streamed; convert it with --stream")
        description = json.loads(text)
        if description["version"] > NEWEST_VERSION:
            raise ValueError("the model was streamed by a later onnx-scanify; upgrade this one")

        self.session: InferenceSession = model
        self.inputs: dict[str, int] = description["inputs"]
        self.outputs: dict[str, int | None] = description["outputs"]
        self.multiple: int = description["multiple"]
        # Version 1 describes causal streams, which have none of these.
        self.delay: dict[str, int] = description.get("delay", {})
        self._present: str | None = description.get("present")
        self._flush: int = description.get("flush", 0)
        self._formulas: dict[str, list[list[int]]] | None = description.get("length")
        self.length_multiple: int = description.get("length_multiple", 1)
        self.length_remainder: int = description.get("length_remainder", 0)

        self._carried: list[StateReport] = description["states"]
        self._shapes: dict[str, list[int | str | None]] = {each.name: each.shape for each in model.get_inputs()}
        size = next(self._shapes[name][axis] for name, axis in self.inputs.items())
        self._fixed_chunk = size if isinstance(size, int) else None
        if self._formulas is None:
            # A causal model cannot tell padding from steps, so none may reach what is returned.
            answers_so_far = None in self.outputs.values()
            self.length_multiple = (answers_so_far and self._fixed_chunk) or self.multiple
        self.reset()

    def reset(self) -> None:
        """The next chunk starts a new sequence."""
        self.states: Arrays = {}
        self._length = 0  # The steps of the sequence so far.
        self._chunk: Arrays = {}  # The last one that was fed.
        self._results: Arrays = {}  # Of an output with a time axis, these are the steps that are not returned yet.
        self._passed: dict[str, int] = dict.fromkeys(self.outputs, 0)  # So many came before those.

    def __call__(self, chunk: Mapping[str, NDArray[Any]]) -> Arrays:
        """Takes the model's own inputs for the next chunk, and returns its own outputs, all by name.

        An output has only steps that the original has, so at first it may have none.
        """
        steps = self._steps_in(chunk)
        if steps == 0 or steps % self.multiple:
            raise ValueError(
                f"the length of a chunk must be a multiple of {self.multiple}, and this has {steps} steps;"
                " give the last chunk to finish"
            )
        self._run(chunk, steps)
        return self._take_results()

    def finish(self, last: Mapping[str, NDArray[Any]] | None = None) -> Arrays:
        """Ends the sequence with a chunk of any length, or with none. Returns the rest of the outputs, and resets."""
        import numpy

        rest = dict(last) if last is not None else self._cut(self._chunk, 0, 0)
        steps = self._steps_in(rest) if rest else 0
        self._check_end(steps)
        unit = self._fixed_chunk or self.multiple
        total = -(-(steps + self._flush) // unit) * unit
        for name, axis in self.inputs.items():
            rest[name] = numpy.pad(rest[name], [(0, (total - steps) * (k == axis)) for k in range(rest[name].ndim)])
        size = self._fixed_chunk or max(total, 1)
        for start in range(0, total, size):
            self._run(self._cut(rest, start, start + size), min(max(steps - start, 0), size))
        results = self._take_results(total - steps)
        self.reset()
        return results

    def _steps_in(self, chunk: Mapping[str, NDArray[Any]]) -> int:
        for name, axis in self.inputs.items():
            if name not in chunk or chunk[name].ndim != len(self._shapes[name]):
                raise ValueError(f"a chunk needs {name!r} of the shape {self._shapes[name]}, with time on axis {axis}")
        lengths: set[int] = {chunk[name].shape[axis] for name, axis in self.inputs.items()}
        if len(lengths) > 1:
            raise ValueError(f"the inputs of a chunk must have one length; these have {sorted(lengths)}")
        return lengths.pop()

    def _cut(self, chunk: Arrays, start: int, end: int) -> Arrays:
        return {
            name: _steps(array, self.inputs[name], start, end) if name in self.inputs else array
            for name, array in chunk.items()
        }

    def _check_end(self, steps: int) -> None:
        length = self._length + steps
        if length == 0:
            raise ValueError("the sequence is empty; feed a chunk before finish, or give it one")
        multiple, remainder = self.length_multiple, self.length_remainder
        if length % multiple != remainder:
            more = f"{remainder} more than " if remainder else ""
            raise ValueError(f"the length of the sequence must be {more}a multiple of {multiple}; it is {length}")

    def _run(self, chunk: Mapping[str, NDArray[Any]], steps: int) -> None:
        """The first `steps` of the chunk belong to the sequence, and the others are padding."""
        import numpy

        feeds = {**chunk, **self.states} if self.states else {**self._zeros(chunk), **chunk}
        if self._present is not None:
            feeds[self._present] = (numpy.arange(self._steps_in(chunk)) < steps).astype(numpy.float32)
        names = [*self.outputs, *(state["output"] for state in self._carried)]
        results = dict(zip(names, self.session.run(names, feeds), strict=True))
        self.states = {state["input"]: results[state["output"]] for state in self._carried}
        self._length, self._chunk = self._length + steps, dict(chunk)
        for name, axis in self.outputs.items():
            earlier = self._results.get(name)
            is_joined = axis is not None and earlier is not None and earlier.shape[axis] > 0
            self._results[name] = numpy.concatenate([earlier, results[name]], axis) if is_joined else results[name]

    def _take_results(self, padding: int = 0) -> Arrays:
        taken = dict(self._results)
        for name, axis in self.outputs.items():
            if axis is None:
                continue
            passed, waiting, delay = self._passed[name], taken[name].shape[axis], self.delay.get(name, 0)
            if self._formulas is None:
                length = (passed + waiting) * self._length // (self._length + padding)
            else:
                length = _length_by(self._formulas[name], self._length)
            end = min(max(delay + length - passed, 0), waiting)
            self._results[name], self._passed[name] = _steps(taken[name], axis, end, waiting), passed + end
            taken[name] = _steps(taken[name], axis, max(delay - passed, 0), end)
        return taken

    def _zeros(self, chunk: Mapping[str, NDArray[Any]]) -> Arrays:
        import numpy

        sizes: dict[int | str | None, int] = {
            dim: size
            for name, array in chunk.items()
            for dim, size in zip(self._shapes.get(name, []), array.shape, strict=False)
            if dim is not None
        }
        return {
            state["input"]: numpy.zeros(
                [dim if isinstance(dim, int) else sizes.get(dim, 1) for dim in self._shapes[state["input"]]],
                state["type"],
            )
            for state in self._carried
        }
