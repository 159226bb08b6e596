"""Runs models in one runtime, under a Python that has it: worker.py RUNTIME FOLDER...

Each folder holds model.onnx and job.json, which names the inputs and the outputs, and input_K.npy. It gets
output_K.npy, or error.txt. A browser adds processor.txt if it ran nodes on the processor. Each model runs in a
process of its own, since some runtimes crash.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Runner = Callable[[Path, dict[str, Array], list[str]], list[Array]]

SECONDS = 120
OPENVINO_TYPES = {1: "?", 3: "f2", 4: "f4", 5: "f8", 7: "i1", 8: "i2", 9: "i4", 10: "i8", 16: "u1", 17: "u2", 18: "u4"}


def opencv() -> Runner:
    import cv2

    # Without this flag OpenCV reads the last of three axes as colours. Debian's build lacks the class that has it.
    tensor: Any = type("Tensor", (np.ndarray,), {"wrap_channels": False})
    cv2._registerMatType(tensor)
    cv2.setNumThreads(0)

    def run(model: Path, feeds: dict[str, Array], outputs: list[str]) -> list[Array]:
        network = cv2.dnn.readNetFromONNX(str(model))
        for name, array in feeds.items():
            network.setInput(array.view(tensor), name)
        return list(network.forward(outputs))

    return run


def onnx2torch() -> Runner:
    import torch
    from onnx2torch import convert

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)

    def run(model: Path, feeds: dict[str, Array], outputs: list[str]) -> list[Array]:
        results = convert(model).eval()(*(torch.tensor(array) for array in feeds.values()))
        return [each.numpy() for each in (results if isinstance(results, list | tuple) else [results])]

    return run


class OpenVino:
    """Calls the C library, which comes with conda-forge's OpenCV. Each function returns its result in a pointer."""

    class Shape(ctypes.Structure):
        _fields_ = (("rank", ctypes.c_int64), ("sizes", ctypes.POINTER(ctypes.c_int64)))

    def __init__(self) -> None:
        self.library = ctypes.CDLL(str(min(Path(sys.prefix, "lib").glob("libopenvino_c.so*"))))
        self.library.ov_get_last_err_msg.restype = ctypes.c_char_p

    def do(self, function: str, *arguments: object) -> None:
        if self.library["ov_" + function](*arguments) != 0:
            raise RuntimeError((self.library.ov_get_last_err_msg() or b"").decode(errors="replace"))

    def get(self, function: str, *arguments: object, kind: Any = ctypes.c_void_p, then: tuple[bytes, ...] = ()) -> Any:  # noqa: ANN401
        result = kind()
        self.do(function, *arguments, ctypes.byref(result), *then)
        return result

    def __call__(self, model: Path, feeds: dict[str, Array], outputs: list[str]) -> list[Array]:
        exact = (b"INFERENCE_PRECISION_HINT", b"f32")  # Or it computes in bfloat16 where the processor has that.
        core = self.get("core_create")
        compiled = self.get("core_compile_model_from_file", core, bytes(model), b"CPU", ctypes.c_size_t(2), then=exact)
        request = self.get("compiled_model_create_infer_request", compiled)
        for name, array in feeds.items():
            tensor = self.get("infer_request_get_tensor", request, name.encode())
            if array.ndim > 0:
                self.do("tensor_set_shape", tensor, self.Shape(array.ndim, (ctypes.c_int64 * array.ndim)(*array.shape)))
            ctypes.memmove(self.get("tensor_data", tensor), array.tobytes(), array.nbytes)
        self.do("infer_request_infer", request)
        return [self.array(self.get("infer_request_get_tensor", request, name.encode())) for name in outputs]

    def array(self, tensor: object) -> Array:
        size = self.get("tensor_get_byte_size", tensor, kind=ctypes.c_size_t).value
        number = self.get("tensor_get_element_type", tensor, kind=ctypes.c_int).value
        return np.frombuffer(ctypes.string_at(self.get("tensor_data", tensor), size), OPENVINO_TYPES[number])


def tract() -> Runner:
    import onnx

    def run(model: Path, feeds: dict[str, Array], outputs: list[str]) -> list[Array]:
        # tractjs hands out its first output in the place of each, so each gets its turn to be the first.
        proto = onnx.load(model, load_external_data=False)
        turns = [model.with_name(f"turn_{at}.onnx") for at in range(len(outputs))]
        for turn in turns:
            onnx.save(proto, turn)
            proto.graph.output.append(proto.graph.output.pop(0))
        inputs = json.dumps([[str(array.dtype), array.shape, array.ravel().tolist()] for array in feeds.values()])
        script = Path(__file__).with_name("tract.js")
        done = subprocess.run(["node", script, *turns], input=inputs, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return [np.array(values, np.float64) for values in json.loads(done.stdout)]

    return run


def browser() -> Runner:
    """One browser serves all models, since it takes seconds to start."""
    command = ["node", str(Path(__file__).with_name("browser.js")), sys.argv[1]]
    node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(model: Path, feeds: dict[str, Array], outputs: list[str]) -> list[Array]:
        assert node.stdin and node.stdout
        inputs = {name: [str(array.dtype), array.shape, list(array.tobytes())] for name, array in feeds.items()}
        print(json.dumps({"folder": str(model.parent), "inputs": inputs}), file=node.stdin, flush=True)
        answer = json.loads(node.stdout.readline())
        if "error" in answer:
            raise RuntimeError(answer["error"])
        if answer["onProcessor"]:
            model.with_name("processor.txt").write_text(answer["onProcessor"])
        return [np.frombuffer(bytes(answer["outputs"][name][1]), answer["outputs"][name][0]) for name in outputs]

    return run


def perform(run: Runner, folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    feeds = {name: np.load(folder / f"input_{at}.npy") for at, name in enumerate(job["inputs"])}
    try:
        for at, array in enumerate(run(folder / "model.onnx", feeds, job["outputs"])):
            np.save(folder / f"output_{at}.npy", np.asarray(array))
    except Exception as error:
        (folder / "error.txt").write_text(f"{type(error).__name__}: {error}", errors="replace")


def main() -> None:
    loaders: dict[str, Callable[[], Runner]] = {
        "onnx2torch": onnx2torch,
        "opencv": opencv,
        "opencv4": opencv,
        "openvino": OpenVino,
        "tract": tract,
        "webgl": browser,
        "webgpu": browser,
        "webgpu-jsep": browser,
    }
    run = loaders[sys.argv[1]]()
    for folder in map(Path, sys.argv[2:]):
        if os.fork() == 0:
            signal.alarm(SECONDS)
            perform(run, folder)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.wait()[1]):
            (folder / "error.txt").write_text(f"it crashed or hung, with status {status}")


if __name__ == "__main__":
    main()
