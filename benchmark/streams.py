"""Models that look ahead, and what a chunk of their streams costs."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from models import Example, Graph, normal


def vocoder(path: Path) -> Example:
    """Centred kernels at five rates, of the size of HiFi-GAN V2"""
    g = Graph()

    def centred(x: str, inputs: int, outputs: int, size: int, dilation: int = 1) -> str:
        attributes = f"pads = [{size // 2 * dilation}, {size // 2 * dilation}], dilations = [{dilation}]"
        return g.op(f"Conv <{attributes}>", g.op("LeakyRelu", x), g.weights(outputs, inputs, size), g.weights(outputs))

    def block(x: str, width: int, size: int) -> str:
        for dilation in (1, 3, 5):
            x = g.op("Add", x, centred(centred(x, width, width, size, dilation), width, width, size))
        return x

    x = centred(g.input(normal(1, 80, 96), "1,80,T"), 80, 128, 7)
    for width, factor in ((64, 8), (32, 8), (16, 2), (8, 2)):
        attributes = f"pads = [{factor // 2}, {factor // 2}], strides = [{factor}]"
        x = g.op(f"ConvTranspose <{attributes}>", g.op("LeakyRelu", x), g.weights(2 * width, width, 2 * factor))
        x = g.op("Mean", *(block(x, width, size) for size in (3, 7, 11)))
    return g.save(g.op("Tanh", centred(x, 8, 1, 7)), 3, path)


def audio_effect(path: Path) -> Example:
    """Four dilated kernels of 32 channels, with 13,332 samples of history"""
    g = Graph()
    x = g.input(normal(1, 1, 65_536), "1,1,T")
    for inputs, outputs, dilation in ((1, 32, 1), (32, 32, 10), (32, 32, 100), (32, 1, 1000)):
        attributes = f"pads = [{6 * dilation}, {6 * dilation}], dilations = [{dilation}]"
        x = g.op("Tanh", g.op(f"Conv <{attributes}>", x, g.weights(outputs, inputs, 13)))
    return g.save(x, 3, path)


CHUNKS: list[tuple[Callable[[Path], Example], list[int]]] = [(vocoder, [1, 8, 32]), (audio_effect, [32, 512])]


def milliseconds(example: Example, streamed: Path, steps: int) -> tuple[float, float]:
    """What so many steps cost in the whole sequence, and as one chunk with the states fed back. Each is the best of
    twelve rounds, in which they take turns."""
    original, sequence = example
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    whole, stream = (onnxruntime.InferenceSession(path, options) for path in (original, streamed))
    description = json.loads(stream.get_modelmeta().custom_metadata_map["onnx_scanify.stream"])
    ((name, x),) = sequence.items()
    feeds = {name: x[..., :steps].copy(), description["present"]: np.ones(steps, np.float32)}
    feeds |= {state["input"]: np.zeros(state["shape"], state["type"]) for state in description["states"]}
    inputs, outputs = ([state[side] for state in description["states"]] for side in ("input", "output"))
    results, calls, rounds = [*outputs, *description["outputs"]], 8, []
    for _ in range(12):
        start = time.perf_counter()
        whole.run(None, sequence)
        middle = time.perf_counter()
        for _ in range(calls):
            feeds |= zip(inputs, stream.run(results, feeds), strict=False)
        rounds.append(((middle - start) * steps / x.shape[-1], (time.perf_counter() - middle) / calls))
    in_the_whole, as_a_chunk = 1000 * np.min(rounds, axis=0)
    return float(in_the_whole), float(as_a_chunk)
