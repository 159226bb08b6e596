"""Whole models of the kinds that people bring, with random weights."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from models import Example, Graph, normal


def _both_ways(g: Graph, op: str, x: str, width: int, hidden: int) -> str:
    y = g.op("Transpose <perm = [0, 2, 1, 3]>", g.layer(op, x, width, hidden, "bidirectional"))
    return g.op("Reshape", y, g.ints(0, 0, 2 * hidden))


def _embedded(g: Graph, steps: int, words: int, width: int) -> str:
    return g.op("Gather", g.weights(words, width), g.input(np.arange(steps).reshape(steps, 1) % words))


def voice_detector(path: Path) -> Example:
    """Convolutions, and one step of an LSTM of 128"""
    g = Graph()
    x = g.op("Conv <strides = [128]>", g.input(normal(1, 1, 640)), g.weights(128, 1, 256))
    for stride in (1, 2, 2):
        x = g.op("Relu", g.op(f"Conv <pads = [1, 1], strides = [{stride}]>", x, g.weights(128, 128, 3)))
    x = g.step("LSTM", g.op("Transpose <perm = [2, 0, 1]>", x), 128, 128)
    return g.save(g.op("Sigmoid", g.dense(x, 128, 1)), 3, path)


def denoiser(path: Path) -> Example:
    """One step of two GRUs of 128, between dense layers"""
    g = Graph()
    x = g.op("Relu", g.dense(g.input(normal(1, 1, 257)), 257, 128))
    for _ in range(2):
        x = g.step("GRU", x, 128, 128)
    return g.save(g.op("Sigmoid", g.dense(x, 128, 257)), 3, path)


def dual_path(path: Path) -> Example:
    """Convolutions, and four bidirectional GRUs of 4 across 33 bands"""
    g = Graph()
    x = g.input(normal(1, 16, 33))
    for _ in range(2):
        for _ in range(12):
            x = g.op("Tanh", g.op("Conv <pads = [1, 1]>", x, g.weights(16, 16, 3)))
        bands = g.op("Transpose <perm = [2, 0, 1]>", x)
        groups = [g.op("Slice", bands, g.ints(first), g.ints(first + 8), g.ints(2)) for first in (0, 8)]
        bands = g.op("Concat <axis = 2>", *(_both_ways(g, "GRU", group, 8, 4) for group in groups))
        x = g.op("Transpose <perm = [1, 2, 0]>", g.dense(bands, 16, 16))
    return g.save(x, 3, path)


def keyword_spotter(path: Path) -> Example:
    """One frame of four dilated depthwise convolutions of 64 channels, with their past frames"""
    g = Graph()
    x = g.op("Conv", g.input(normal(1, 40, 1)), g.weights(64, 40, 1))
    for dilation in (1, 2, 4, 8):
        frames = g.with_past(x, (1, 64, 7 * dilation))
        y = g.op("Relu", g.op(f"Conv <dilations = [{dilation}], group = 64>", frames, g.weights(64, 1, 8)))
        x = g.op("Add", x, g.op("Relu", g.op("Conv", y, g.weights(64, 64, 1))))
    return g.save(g.op("Sigmoid", g.op("Conv", x, g.weights(2, 64, 1))), 3, path)


def enhancer(path: Path) -> Example:
    """One frame of 33 bands, through convolutions with their past frames, grouped GRUs and transposed convolutions"""
    g = Graph()

    def block(x: str, op: str, dilation: int) -> str:
        crop = 2 * dilation if op == "ConvTranspose" else 0
        attributes = f"dilations = [{dilation}, 1], pads = [{crop}, 1, {crop}, 1], group = 16"
        x = g.op(f"{op} <{attributes}>", g.with_past(x, (1, 16, 2 * dilation, 33)), g.weights(16, 1, 3, 3))
        x = g.op(op, g.op("PRelu", x, g.weights(1)), g.weights(16, 16, 1, 1))
        variances = g.constant(np.ones(16, np.float32))
        return g.op("BatchNormalization", x, g.weights(16), g.weights(16), g.weights(16), variances)

    x = g.input(normal(1, 16, 1, 33))
    for dilation in (1, 2, 5):
        x = block(x, "Conv", dilation)
    bands = g.op("Transpose <perm = [1, 2, 0]>", g.op("Squeeze", x, g.ints(0)))
    groups = [g.op("Slice", bands, g.ints(first), g.ints(first + 8), g.ints(2)) for first in (0, 8)]
    bands = g.op("Concat <axis = 2>", *(g.step("GRU", group, 8, 8, batch=33) for group in groups))
    x = g.op("Unsqueeze", g.op("Transpose <perm = [2, 0, 1]>", g.dense(bands, 16, 16)), g.ints(0))
    for dilation in (5, 2, 1):
        x = block(x, "ConvTranspose", dilation)
    return g.save(x, 4, path)


def quality_scorer(path: Path) -> Example:
    """Convolutions, and a bidirectional GRU of 32 over 200 frames"""
    g = Graph()
    x = g.input(normal(1, 1, 200, 64))
    for channels in (1, 32, 32):
        x = g.op("Relu", g.op("Conv <pads = [1, 1, 1, 1], strides = [1, 2]>", x, g.weights(32, channels, 3, 3)))
    frames = g.op("Reshape", g.op("Transpose <perm = [2, 0, 1, 3]>", x), g.ints(200, 1, 256))
    return g.save(g.dense(_both_ways(g, "GRU", frames, 256, 32), 64, 1), 3, path)


def tagger(path: Path) -> Example:
    """Bidirectional LSTMs of 128 and 64 over 64 tokens"""
    g = Graph()
    x = _both_ways(g, "LSTM", _both_ways(g, "LSTM", _embedded(g, 64, 256, 32), 32, 128), 256, 64)
    return g.save(g.dense(x, 128, 2), 3, path)


def word_predictor(path: Path) -> Example:
    """LSTMs of 32 and 16 as Loops, over 33 tokens"""
    g = Graph()
    x = g.lstm_loop(g.lstm_loop(_embedded(g, 33, 4000, 64), 64, 32), 32, 16)
    return g.save(g.op("Softmax", g.dense(g.op("Gather", x, g.ints(-1)), 16, 4000)), 3, path)


STEP_MODELS: list[Callable[[Path], Example]] = [voice_detector, denoiser, keyword_spotter, enhancer]
ALL = [*STEP_MODELS, dual_path, quality_scorer, tagger, word_predictor]
