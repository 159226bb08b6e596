"""Feeds a sequence in chunks, and gets what the model gives for it whole. Usage: streaming.py MODEL"""

import sys

import numpy as np
import onnx_scanify
import onnxruntime

model, report = onnx_scanify.convert(sys.argv[1], expose_state=True)
session = onnxruntime.InferenceSession(model.SerializeToString())
states = report["states"]

features = np.random.default_rng(0).normal(size=(40, 1, 8)).astype(np.float32)
carried = {state["input"]: np.zeros((1, 1, 16), np.float32) for state in states}
chunks = []
for chunk in np.split(features, 4):
    scores, *last = session.run(None, {"features": chunk} | carried)
    carried = dict(zip(carried, last, strict=True))
    chunks.append(scores)

(whole,) = onnxruntime.InferenceSession(sys.argv[1]).run(None, {"features": features})
np.testing.assert_allclose(np.concatenate(chunks), whole, atol=1e-5)
print("four chunks give what the whole sequence gives")
