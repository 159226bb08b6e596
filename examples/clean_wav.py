"""Cleans a WAV file frame by frame. Usage: clean_wav.py MODEL IN.wav OUT.wav

MODEL maps a whole spectrogram [1, 257, frames, 2] to a cleaner one, as noise_gate.py's does. IN.wav is 16-bit mono, at
the rate that the model was made for.
"""

import sys
import wave

import numpy as np
import onnx
import onnx_scanify

FRAME, HOP = 512, 256
WINDOW = np.sqrt(np.hanning(FRAME + 1)[:FRAME])

model_path, noisy_path, clean_path = sys.argv[1:]
with wave.open(noisy_path) as noisy:
    if (noisy.getnchannels(), noisy.getsampwidth()) != (1, 2):
        sys.exit(f"{noisy_path} is not 16-bit mono")
    parameters, samples = noisy.getparams(), np.frombuffer(noisy.readframes(noisy.getnframes()), "<i2") / 32768

graph = onnx.load(model_path).graph
source, result = graph.input[0].name, graph.output[0].name
model, _ = onnx_scanify.convert(model_path, stream={source: 2}, shape={source: (1, 257, 1, 2)}, to="unroll")
streamer = onnx_scanify.Streamer(model)

# Each sample is in two frames, also at the ends.
signal = np.pad(samples, (HOP, FRAME))
cleaned = np.zeros_like(signal)
for start in range(0, len(samples) + HOP, HOP):
    spectrum = np.fft.rfft(signal[start : start + FRAME] * WINDOW)
    chunk = np.stack([spectrum.real, spectrum.imag], axis=-1).astype(np.float32).reshape(1, 257, 1, 2)
    real, imaginary = streamer({source: chunk})[result].reshape(257, 2).T
    cleaned[start : start + FRAME] += np.fft.irfft(real + 1j * imaginary) * WINDOW

with wave.open(clean_path, "wb") as clean:
    clean.setparams(parameters)
    clean.writeframes(np.clip(np.round(cleaned[HOP:-FRAME] * 32768), -32768, 32767).astype("<i2").tobytes())
