"""What many calls of a step model cost, one by one and as one call.

As a program, it runs the model that it is given on so many calls, so that its memory can be measured.
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from models import Example, normal
from numpy.typing import NDArray


def state_flags(example: Example) -> list[str]:
    """The first input is the frame, and the others are states."""
    return [f"--state={name}={name}_next" for name in list(example[1])[1:]]


def load(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def feeds_for(session: onnxruntime.InferenceSession, calls: int) -> dict[str, NDArray[Any]]:
    return {
        each.name: normal(*(calls if size == "T" else size for size in each.shape)) for each in session.get_inputs()
    }


def milliseconds(original: Path, result: Path, calls: int) -> tuple[float, float]:
    """Of the original's calls from Python, with the states fed back, and of the result's one call. Each is the best of
    twelve rounds, in which they take turns."""
    step, whole = load(original), load(result)
    all_calls = feeds_for(whole, calls)
    frame, *states = all_calls
    rounds = []
    for _ in range(12):
        feeds, start = dict(all_calls), time.perf_counter()
        for entry in all_calls[frame]:
            feeds[frame] = entry
            last, *next_states = step.run(None, feeds)
            feeds |= zip(states, next_states, strict=True)
        middle = time.perf_counter()
        outputs = whole.run(None, all_calls)[0]
        rounds.append((middle - start, time.perf_counter() - middle))
        np.testing.assert_allclose(outputs[-1], last, atol=1e-3)
    one_by_one, at_once = 1000 * np.min(rounds, axis=0)
    return float(one_by_one), float(at_once)


if __name__ == "__main__":
    loaded = load(Path(sys.argv[1]))
    loaded.run(None, feeds_for(loaded, int(sys.argv[2])))
