"""Cleans a WAV file chunk by chunk. Usage: clean_wav.py MODEL IN.wav OUT.wav

MODEL maps a whole waveform, with time as its last axis, to a cleaner one. Or it does so for a spectrogram
[1, 257, frames, 2], as noise_gate.py's does. It may look ahead. IN.wav is 16-bit mono, at the rate that the model was
made for, and OUT.wav gets its length.
"""

import sys
import wave
from typing import Any

import numpy as np
import onnx
import onnx_scanify
from numpy.typing import NDArray

FRAME, HOP = 512, 256
WINDOW = np.sqrt(np.hanning(FRAME + 1)[:FRAME])


def streamed(model: onnx.ModelProto, sequence: NDArray[Any], axis: int, least_chunk: int) -> NDArray[Any]:
    """Feeds the sequence as a live source would, and joins the model's first output."""
    source, result = model.graph.input[0].name, model.graph.output[0].name
    streamer = onnx_scanify.Streamer(onnx_scanify.convert(model, stream={source: axis}, target="onnxruntime").model)
    # A model with strides may take only some lengths. Silence makes up the difference.
    missing = (streamer.length_remainder - sequence.shape[axis]) % streamer.length_multiple
    sequence = np.pad(sequence.astype(np.float32), [(0, missing * (k == axis)) for k in range(sequence.ndim)])
    size = -(-least_chunk // streamer.multiple) * streamer.multiple
    *chunks, last = np.split(sequence, range(size, sequence.shape[axis], size), axis)
    parts = [streamer({source: chunk})[result] for chunk in chunks] + [streamer.finish({source: last})[result]]
    return np.concatenate(parts, streamer.outputs[result])


def through_spectrogram(model: onnx.ModelProto, samples: NDArray[Any]) -> NDArray[Any]:
    # Each sample is in two frames, also at the ends.
    signal = np.pad(samples, (HOP, FRAME))
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(signal, FRAME)[::HOP] * WINDOW).T
    real, imaginary = streamed(model, np.stack([spectra.real, spectra.imag], -1)[None], 2, 1)[0].T
    cleaned = np.zeros_like(signal)
    for number, frame in enumerate(np.fft.irfft(real + 1j * imaginary)[: spectra.shape[1]]):
        cleaned[number * HOP :][:FRAME] += frame * WINDOW
    return cleaned[HOP:]


def main(model_path: str, noisy_path: str, clean_path: str) -> None:
    with wave.open(noisy_path) as noisy:
        if (noisy.getnchannels(), noisy.getsampwidth()) != (1, 2):
            sys.exit(f"{noisy_path} is not 16-bit mono")
        if noisy.getnframes() == 0:
            sys.exit(f"{noisy_path} has no samples")
        parameters, samples = noisy.getparams(), np.frombuffer(noisy.readframes(noisy.getnframes()), "<i2") / 32768

    model = onnx.load(model_path)
    rank = len(model.graph.input[0].type.tensor_type.shape.dim)
    if rank == 4:
        cleaned = through_spectrogram(model, samples)
    else:
        cleaned = streamed(model, samples.reshape([1] * (rank - 1) + [-1]), rank - 1, HOP).ravel()
    # A model may itself give a few samples more than it took, or fewer.
    cleaned = np.pad(cleaned, (0, max(len(samples) - len(cleaned), 0)))[: len(samples)]

    with wave.open(clean_path, "wb") as clean:
        clean.setparams(parameters)
        clean.writeframes(np.clip(np.round(cleaned * 32768), -32768, 32767).astype("<i2").tobytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
