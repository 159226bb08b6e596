"""Writes a small model for clean_wav.py, which needs no training. Usage: noise_gate.py OUT.onnx

It takes a whole spectrogram. In each band, the least power of the last second and a half counts as noise. The
power is smoothed over both sides of a frame, so the model looks two frames ahead.
"""

import sys

import onnx.parser

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
noise_gate (float[1, 257, T, 2] noisy) => (float[1, 257, T, 2] clean)
<float margin = {3.0}, float least_gain = {0.05}, float one = {1.0}, float tiny = {1e-12}>
{
  power = ReduceSumSquare <axes = [3]> (noisy)
  smooth = AveragePool <kernel_shape = [6, 1], pads = [3, 0, 2, 0]> (power)
  negated = Neg (smooth)
  negated_floor = MaxPool <kernel_shape = [96, 1], pads = [95, 0, 0, 0]> (negated)
  negated_noise = Mul (negated_floor, margin)
  audible = Max (smooth, tiny)
  negated_share = Div (negated_noise, audible)
  share_of_signal = Add (one, negated_share)
  gain = Max (share_of_signal, least_gain)
  clean = Mul (noisy, gain)
}
"""

onnx.save(onnx.parser.parse_model(MODEL), sys.argv[1])
