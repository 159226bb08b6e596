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

METADATA_KEY = "onnx_scanify.stream"
NEWEST_VERSION = 1


class Streamer:
    """Runs a streamed model chunk by chunk. Needs the onnxruntime package.

    `model` is a path, a model, its bytes, or a session that is already loaded.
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
        self.states: dict[str, NDArray[Any]] = {}
        self._carried: list[StateReport] = description["states"]
        self._shapes: dict[str, list[int | str | None]] = {each.name: each.shape for each in model.get_inputs()}

    def reset(self) -> None:
        """The next chunk starts a new sequence."""
        self.states = {}

    def __call__(self, chunk: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Takes the model's own inputs for the next chunk, and returns its own outputs, all by name."""
        lengths = {chunk[name].shape[axis] for name, axis in self.inputs.items()}
        if len(lengths) > 1 or any(length == 0 or length % self.multiple for length in lengths):
            raise ValueError(f"a chunk has one length, a multiple of {self.multiple}; this has {sorted(lengths)}")
        names = [*self.outputs, *(state["output"] for state in self._carried)]
        feeds = {**chunk, **(self.states or self._zeros(chunk))}
        results = dict(zip(names, self.session.run(names, feeds), strict=True))
        self.states = {state["input"]: results[state["output"]] for state in self._carried}
        return {name: results[name] for name in self.outputs}

    def _zeros(self, chunk: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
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
