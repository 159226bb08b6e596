import json
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
import onnx_scanify
import onnxruntime
import pytest
from onnx_scanify import Streamer

ROOT = Path(__file__).parents[2]
GRU, LOOP = (ROOT / "test_models" / f"{name}.onnx" for name in ("gru", "lstm_projected_loop"))
FEATURES = np.random.default_rng(0).normal(size=(12, 3, 8)).astype(np.float32)


def in_chunks(streamer, cuts):
    return np.concatenate([streamer({"features": chunk})["scores"] for chunk in np.split(FEATURES, cuts)])


@pytest.mark.parametrize("path", [GRU, LOOP], ids=lambda path: path.stem)
@pytest.mark.parametrize("stream", ["T", ["features=0"], {"features": 0}])
def test_a_streamer_gives_the_whole_and_starts_again(path, stream):
    model, report = onnx_scanify.convert(path, stream=stream)
    assert list(onnx_scanify.StreamReport.__annotations__) == list(report["stream"])
    (whole,) = onnxruntime.InferenceSession(path).run(None, {"features": FEATURES})
    streamer = Streamer(model)
    np.testing.assert_allclose(in_chunks(streamer, [1, 2, 7]), whole, atol=1e-5)
    assert not np.allclose(in_chunks(streamer, [5]), whole, atol=1e-5)
    streamer.reset()
    np.testing.assert_allclose(in_chunks(streamer, [5]), whole, atol=1e-5)


@pytest.mark.parametrize("source", [Path, str, Path.read_bytes, onnx.load, onnxruntime.InferenceSession])
def test_a_streamer_takes_any_source(source, tmp_path):
    onnx_scanify.convert_file(GRU, tmp_path / "streamed.onnx", stream="T")
    streamer = Streamer(source(tmp_path / "streamed.onnx"))
    assert (streamer.inputs, streamer.outputs, streamer.multiple) == ({"features": 0}, {"scores": 0}, 1)


def test_a_streamer_refuses_what_it_cannot_feed():
    with pytest.raises(ValueError, match="not streamed"):
        Streamer(GRU)
    strided = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[1,1,T] X) => (float[1,1,S] Y) { Y = MaxPool <kernel_shape = [2], strides = [2]> (X) }""")
    model = onnx_scanify.convert(strided, stream="T").model
    with pytest.raises(ValueError, match="a multiple of 2"):
        Streamer(model)({"X": np.zeros((1, 1, 3), np.float32)})
    model.metadata_props[0].value = json.dumps({"version": 2})
    with pytest.raises(ValueError, match="a later onnx-scanify"):
        Streamer(model)


def test_the_example_cleans_a_wav_file(tmp_path):
    time = np.arange(4 * 16000 + 77) / 16000
    beeps = 0.3 * np.sin(2 * np.pi * 440 * time) * (time % 1 > 0.6)
    noisy = beeps + np.random.default_rng(0).normal(0, 0.05, len(time))
    model, source, result = (tmp_path / name for name in ("gate.onnx", "noisy.wav", "clean.wav"))
    with wave.open(str(source), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((noisy * 32768).astype("<i2").tobytes())
    subprocess.run([sys.executable, ROOT / "examples" / "noise_gate.py", model], check=True)
    subprocess.run([sys.executable, ROOT / "examples" / "clean_wav.py", model, source, result], check=True)
    with wave.open(str(result)) as file:
        clean = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
    assert np.mean((clean - beeps) ** 2) < np.mean((noisy - beeps) ** 2) / 2
