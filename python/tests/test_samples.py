"""Samples as NumPy stores them, and as Python gives them."""

import os
import signal
from pathlib import Path

import numpy as np
import onnx
import onnx_scanify
import onnxruntime
import pytest

GRU = Path(__file__).parents[2] / "test_models" / "gru.onnx"
RANDOM = np.random.default_rng(0)
STACK = RANDOM.normal(size=(6, 5, 2, 8)).astype(np.float32)
RAGGED = [RANDOM.normal(size=(length, 2, 8)).astype(np.float32) for length in (3, 3, 9, 1)]


def compared_inputs(folder, samples, model=GRU):
    _, report = onnx_scanify.convert(model, samples=samples, save_samples=folder / "saved")
    paths = (folder / f"saved/test_data_set_{at}/input_0.pb" for at in range(report["verification"]["samples"]))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def assert_same(got, wanted):
    for first, second in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_every_way_to_store_a_stack_gives_the_same_samples(tmp_path, dtype, order):
    np.save(tmp_path / "x.npy", STACK.astype(dtype, order=order))
    assert_same(compared_inputs(tmp_path, {"features": tmp_path / "x.npy"}), STACK)
    assert_same(compared_inputs(tmp_path, {"features": [tmp_path / "x.npy"] * 2}), [*STACK, *STACK])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_holds_a_stack_or_single_samples(tmp_path, save):
    path = tmp_path / "x.npz"
    for arrays, named, wanted in [
        ([STACK], {}, STACK),
        (RAGGED, {}, RAGGED),
        ([], {"labels": np.arange(6), "features": np.asfortranarray(STACK)}, STACK),
        ([], {"recorded": STACK[0]}, STACK[:1]),
    ]:
        save(path, *arrays, **named)
        assert_same(compared_inputs(tmp_path, path), wanted)
        assert_same(compared_inputs(tmp_path, {"features": path}), wanted)
    assert onnx_scanify.compare(GRU, GRU, input={"features": path})["passed"]


def test_an_archive_of_many_arrays(tmp_path):
    """Past 65,535 members, a zip file has another directory."""
    unused = dict.fromkeys((f"other_{at}" for at in range(1 << 16)), np.int8(0))
    np.savez(tmp_path / "x.npz", **unused, features=STACK)
    assert_same(compared_inputs(tmp_path, tmp_path / "x.npz"), STACK)


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    folder = tmp_path / "clips"
    folder.mkdir()
    for number, sample in zip((2, 9, 10, 100), RAGGED, strict=True):
        np.save(folder / f"clip{number}.npy", sample)
    (folder / "._clip2.npy").write_bytes(b"not an array")
    (folder / "notes.txt").write_text("not an array")
    assert_same(compared_inputs(tmp_path, folder), RAGGED)
    with pytest.raises(onnx_scanify.Error, match="replace"):
        onnx_scanify.convert_file(GRU, folder / "clip9.npy", samples=folder, verify=True)


def test_a_bare_file_is_for_the_only_input(tmp_path):
    np.save(tmp_path / "x.npy", STACK)
    assert_same(compared_inputs(tmp_path, tmp_path / "x.npy"), STACK)


def test_an_archive_that_is_ambiguous_or_damaged_is_refused(tmp_path):
    path = tmp_path / "x.npz"
    np.savez(path, noisy=STACK, clean=STACK)
    with pytest.raises(onnx_scanify.Error, match="'noisy', 'clean', and none is called after an input"):
        compared_inputs(tmp_path, path)
    np.savez_compressed(path, STACK)
    whole = path.read_bytes()
    for damaged in (whole[:-30], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]):
        path.write_bytes(damaged)
        with pytest.raises(onnx_scanify.Error, match=r"x\.npz.*damaged"):
            compared_inputs(tmp_path, path)


@pytest.mark.parametrize("order", "CF")
def test_a_stack_larger_than_what_is_read_at_once(tmp_path, order):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[A,B] x) => (float[A,B] y) { y = Neg (x) }'
    )
    stack = RANDOM.normal(size=(9, 300, 500)).astype(">f8", order=order)
    assert_same(compared_inputs(tmp_path, {"x": stack}, model), stack.astype(np.float32))


@pytest.mark.parametrize(
    "given",
    [
        lambda: {"features": RAGGED},
        lambda: {"features": iter(RAGGED)},
        lambda: [{"features": x.tolist()} for x in RAGGED],
        lambda: ({"features": x.astype(">f8")} for x in RAGGED),
    ],
)
def test_samples_of_differing_lengths(tmp_path, given):
    assert_same(compared_inputs(tmp_path, given()), RAGGED)
    for folders, count in ((tmp_path / "saved", 4), ([str(tmp_path / "saved")] * 2, 8)):
        assert onnx_scanify.compare(GRU, GRU, samples=folders)["runs"] == count


def test_an_error_names_the_array_and_no_temporary_file():
    with pytest.raises(onnx_scanify.Error, match=r"^the array samples\['features'\] holds float32\[5, 2, 8\]"):
        onnx_scanify.compare(GRU, GRU, samples={"features": STACK[0]})
    with pytest.raises(onnx_scanify.Error, match=r"^samples\[1\] is given for 'feature'"):
        onnx_scanify.compare(GRU, GRU, samples=[{"features": STACK[0]}, {"feature": STACK[1]}])
    with pytest.raises(ValueError, match="empty"):
        onnx_scanify.compare(GRU, GRU, samples=iter([]))
    with pytest.raises(onnx_scanify.Error, match=r"^the array samples\['features'\]\[4:5\] holds"):
        onnx_scanify.compare(GRU, GRU, samples={"features": [*RAGGED, STACK]})
    with pytest.raises(ValueError, match="name their inputs"):
        onnx_scanify.compare(GRU, GRU, samples=STACK)


@pytest.fixture
def _ctrl_c_raises():
    """A job in the background starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("_ctrl_c_raises")
def test_a_long_run_shows_progress_and_can_be_interrupted(tmp_path):
    def interrupt(stage, fraction):
        if stage == "calibrating" and fraction >= 0.5:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        onnx_scanify.convert_file(
            GRU, tmp_path / "out.onnx", quantize="int8", samples={"features": STACK}, progress=interrupt
        )
    assert not list(tmp_path.iterdir())


def test_a_streamer_runs_a_stream_in_fixed_integers():
    model = GRU.with_name("centred_gru.onnx")
    options = {"stream": "T", "dim": {"T": 1, "N": 1}, "quantize": "w8a16"}
    samples = {"features": RANDOM.normal(size=(2, 100, 1, 8)).astype(np.float32)}
    result, report = onnx_scanify.convert(model, samples=samples, **options)
    assert report["verification"]["min_snr_db"] == 20

    features = RANDOM.normal(size=(50, 1, 8)).astype(np.float32)
    streamer = onnx_scanify.Streamer(result)
    chunks = [streamer({"features": frame[None]}) for frame in features] + [streamer.finish()]
    (wanted,) = onnxruntime.InferenceSession(model).run(None, {"features": features})
    noise = np.concatenate([chunk["scores"] for chunk in chunks]) - wanted
    assert np.linalg.norm(noise) < 0.02 * np.linalg.norm(wanted)

    with pytest.raises(onnx_scanify.VerificationError, match="under the limit of 90 dB"):
        onnx_scanify.convert(model, samples=samples, min_snr=90, **options)
