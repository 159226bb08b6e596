"""Does each job through the Python API. check.sh runs this with an installed package, and checks its types."""

import numpy as np
import onnx_scanify

frames = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
state = {"state": "next_state"}
jobs: list[tuple[str, onnx_scanify.Options]] = [
    ("lstm_stacked", {"target": "onnx2torch", "dim": {"T": 20}}),
    ("lstm_frame", {"sequence": True, "state": state, "target": "onnxruntime"}),
    ("lstm_loop", {"to": "native", "float": True, "outputs": "scores"}),
    ("lstm_steps", {"shape": {"features": ("N", "T", 8)}, "roll": True}),
    ("conv_gru", {"quantize": "int8"}),
    ("lstm_frame", {"quantize": "w8a16", "state": state, "samples": {"features": frames}, "min_snr": 30}),
    ("conv_gru", {"stream": "T", "target": "onnxruntime"}),
]
for name, options in jobs:
    options["verify"] = True
    onnx_scanify.convert_file(f"test_models/{name}.onnx", "frame.onnx", **options)

assert onnx_scanify.Streamer("frame.onnx")({"features": frames[:5, None]})["scores"].shape == (5, 1, 4)
commands = onnx_scanify.inspect("test_models/lstm_frame.onnx", target="tract")["commands"]
assert [command["job"] for command in commands] == ["target", "sequence"]
