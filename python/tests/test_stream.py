import json
import re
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
GRU, LOOP, CENTRED = (ROOT / "test_models" / f"{name}.onnx" for name in ("gru", "lstm_projected_loop", "centred_gru"))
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


def test_a_streamer_starts_from_the_own_state_in_the_first_chunk():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[T] x, float[1] total) => (float[T] y, float[1] next)
        <int64 axis = {0}, int64[1] last = {-1}, int64[1] end = {9999999999}>
        { sums = CumSum (x, axis) y = Add (sums, total) next = Slice (y, last, end) }""")
    streamer = Streamer(onnx_scanify.convert(model, stream="T", state={"total": "next"}).model)
    assert streamer({"x": np.float32([1, 2]), "total": np.float32([10])})["y"].tolist() == [11, 13]
    assert streamer({"x": np.float32([4])})["y"].tolist() == [17]


def test_a_streamer_refuses_what_it_cannot_feed():
    with pytest.raises(ValueError, match="not streamed"):
        Streamer(GRU)
    strided = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[1,1,T] X) => (float[1,1,S] Y) { Y = MaxPool <kernel_shape = [2], strides = [2]> (X) }""")
    model = onnx_scanify.convert(strided, stream="T").model
    with pytest.raises(ValueError, match="a multiple of 2"):
        Streamer(model)({"X": np.zeros((1, 1, 3), np.float32)})
    with pytest.raises(ValueError, match="a chunk needs 'X' of the shape"):
        Streamer(model)({"x": np.zeros((1, 1, 2), np.float32)})
    model.metadata_props[0].value = json.dumps({"version": 3})
    with pytest.raises(ValueError, match="a later onnx-scanify"):
        Streamer(model)


def waveform_model(nodes, outputs="float[1,1,S] Y"):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[1,1,T] X) => ({outputs}) <int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[1] back = {{-3}}>
        {{ {nodes} }}""")
    kernel = np.random.default_rng(1).normal(0, 0.3, (1, 1, 4)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(kernel, "K"))
    return model


def run_whole(model, x):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": x})


DOWN_AND_UP = "d = Conv <pads = [1, 1], strides = [2]> (X, K) Y = ConvTranspose <pads = [1, 1], strides = [2]> (d, K)"


@pytest.mark.parametrize("nodes", [DOWN_AND_UP, "Y = Conv (X, K)", "Y = Slice (X, zero, back, two)"])
@pytest.mark.parametrize("dim", [{}, {"T": 4}])
@pytest.mark.parametrize(("chunks", "last"), [(0, 11), (3, 1), (3, 0), (3, None), (1, 9)])
def test_a_streamer_gives_only_the_steps_of_the_original(nodes, dim, chunks, last):
    model = waveform_model(nodes + " total = ReduceMax <axes = [2]> (Y)", "float[1,1,S] Y, float[1,1,1] total")
    streamer = Streamer(onnx_scanify.convert(model, stream="T", dim=dim).model)
    x = np.random.default_rng(2).normal(size=(1, 1, 4 * chunks + (last or 0))).astype(np.float32)
    *full, rest = np.split(x, range(4, 4 * chunks + 1, 4), 2)
    for _ in range(2):
        parts = [*(streamer({"X": chunk}) for chunk in full), streamer.finish(None if last is None else {"X": rest})]
        y, total = run_whole(model, x)
        np.testing.assert_allclose(np.concatenate([part["Y"] for part in parts], 2), y, atol=1e-6)
        np.testing.assert_allclose(parts[-1]["total"], total, atol=1e-6)


def test_finish_refuses_a_length_that_the_model_is_not_right_for():
    x = np.random.default_rng(2).normal(size=(1, 1, 6)).astype(np.float32)
    for pads in ('auto_pad = "SAME_LOWER", strides = [3]', "pads = [2, 0], strides = [2]"):
        model = waveform_model(f"Y = Conv <{pads}> (X, K)")
        streamer = Streamer(onnx_scanify.convert(model, stream="T").model)
        with pytest.raises(ValueError, match="the sequence is empty"):
            streamer.finish()
        with pytest.raises(ValueError, match=f"a multiple of {streamer.multiple}; it is 5"):
            streamer.finish({"X": x[..., :5]})
        np.testing.assert_allclose(streamer.finish({"X": x})["Y"], run_whole(model, x)[0], atol=1e-6)


def test_a_stream_of_version_1_still_opens():
    model = onnx_scanify.convert(GRU, stream="T", dim={"T": 5}).model
    description = json.loads(model.metadata_props[0].value)
    released = {key: description[key] for key in ("version", "inputs", "outputs", "multiple", "states")}
    assert released["version"] == 1
    model.metadata_props[0].value = json.dumps(released)
    (scores,) = onnxruntime.InferenceSession(GRU).run(None, {"features": FEATURES})
    for each in (model, onnx_scanify.convert(model, dim={"N": 3}).model):
        streamer = Streamer(each)
        parts = [streamer({"features": FEATURES[:5]}), streamer.finish({"features": FEATURES[5:]})]
        np.testing.assert_allclose(np.concatenate([part["scores"] for part in parts]), scores, atol=1e-5)


def test_the_loop_of_the_manual_gives_the_whole(tmp_path, monkeypatch):
    (loop,) = re.findall(r"```python\n(streamer = .*?)```", (ROOT / "docs" / "streaming.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    onnx_scanify.convert_file(CENTRED, "frame.onnx", stream="T")
    names = {"onnx_scanify": onnx_scanify, "np": np, "chunks": np.split(FEATURES, 3)}
    exec(loop, names)
    (scores,) = onnxruntime.InferenceSession(CENTRED).run(None, {"features": FEATURES})
    np.testing.assert_allclose(names["scores"], scores, atol=1e-5)


def write_wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((samples * 32768).astype("<i2").tobytes())


def read_wav(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768


def test_the_example_takes_a_model_of_waveforms(tmp_path):
    model, source, result = (tmp_path / name for name in ("model.onnx", "noisy.wav", "clean.wav"))
    onnx.save(waveform_model(DOWN_AND_UP), model)
    write_wav(source, np.random.default_rng(0).normal(0, 0.1, 1001))
    subprocess.run([sys.executable, ROOT / "examples" / "clean_wav.py", model, source, result], check=True)
    (wanted,) = run_whole(onnx.load(model), read_wav(source).astype(np.float32)[None, None])
    np.testing.assert_allclose(read_wav(result), [*wanted.ravel(), 0], atol=1e-4)


def test_the_example_cleans_a_wav_file(tmp_path):
    time = np.arange(4 * 16000 + 77) / 16000
    beeps = 0.3 * np.sin(2 * np.pi * 440 * time) * (time % 1 > 0.6)
    noisy = beeps + np.random.default_rng(0).normal(0, 0.05, len(time))
    model, source, result = (tmp_path / name for name in ("gate.onnx", "noisy.wav", "clean.wav"))
    write_wav(source, noisy)
    subprocess.run([sys.executable, ROOT / "examples" / "noise_gate.py", model], check=True)
    subprocess.run([sys.executable, ROOT / "examples" / "clean_wav.py", model, source, result], check=True)
    assert np.mean((read_wav(result) - beeps) ** 2) < np.mean((noisy - beeps) ** 2) / 2
