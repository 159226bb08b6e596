"""Times converted models and the conversion itself, each beside its baseline, and prints Markdown tables."""

import argparse
import itertools
import subprocess
import tempfile
import time
from pathlib import Path

import models
import numpy as np
import onnxruntime
from chart import Timing, draw
from numpy.typing import NDArray

PROGRAM = Path(__file__).parents[1] / "build" / "onnx-scanify"
STEPS = 100


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def converted(model: Path, *flags: str) -> Path:
    result = model.with_name(f"result{''.join(flags)}.onnx")
    subprocess.run([PROGRAM, model, result, *flags], check=True, capture_output=True)
    return result


def race(paths: list[Path], x: NDArray[np.float32], threads: int) -> list[float]:
    """The best time of each model in milliseconds. They take turns, so that a busy moment slows them alike."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # An idle session must not hold a core.
    sessions = [onnxruntime.InferenceSession(path, options) for path in paths]
    for session in sessions:
        np.testing.assert_allclose(session.run(None, {"x0": x}), sessions[0].run(None, {"x0": x}), atol=0.1)
    rounds: list[list[float]] = []
    end = time.perf_counter() + 1
    while len(rounds) < 7 or time.perf_counter() < end:
        rounds.append([])
        for session in sessions:
            start = time.perf_counter()
            session.run(None, {"x0": x})
            rounds[-1].append(1000 * (time.perf_counter() - start))
    return [min(times) for times in zip(*rounds, strict=True)]


def time_layers(folder: Path) -> list[Timing]:
    print_head("Layer", "Hidden", "Batch", "Native ms", "Scan", "int8", "2 threads: native ms", "Scan", "int8")
    timings = []
    for op, batch, hidden in itertools.product(models.GATES, (1, 16), (64, 128, 256, 512, 1024)):
        width = min(hidden, 256)
        model = models.stack(op, width, hidden, 1, folder / "layer.onnx")
        forms = [model, converted(model), converted(model, "--quantize", "int8")]
        x = models.normal(STEPS, batch, width)
        pair = [Timing(op, hidden, batch, threads, *race(forms, x, threads)) for threads in (1, 2)]
        print_row(op, hidden, batch, *(f for t in pair for f in (t.native, t.scan / t.native, t.int8 / t.native)))
        timings += pair
    return timings


def time_loops(folder: Path) -> None:
    print_head("Hidden", "Loop ms", "Scan / Loop")
    for hidden in (64, 128, 256):
        model = models.lstm_loop(hidden, folder / "loop.onnx")
        loop, scan = race([model, converted(model, "--loops")], models.normal(STEPS, 1, hidden), 1)
        print_row(hidden, loop, scan / loop)


def cost(output: Path, *command: str | Path) -> tuple[float, int]:
    """The best of five runs: processor seconds, and peak megabytes."""
    runs = []
    for _ in range(5):
        output.unlink(missing_ok=True)
        result = subprocess.run(["time", "-f", "%U %S %M", *command], check=True, capture_output=True, text=True)
        user, system, kibibytes = map(float, result.stderr.split()[-3:])
        runs.append((user + system, round(kibibytes * 1024 / 1e6)))
    return min(runs)


def time_conversions(folder: Path) -> None:
    print_head("LSTM layers", "Hidden", "File MB", "Copy s", "Conversion s", "Peak MB")
    output = folder / "output.onnx"
    for layers, hidden in ((4, 2048), (500, 8), (5000, 8)):
        model = models.stack("LSTM", hidden, hidden, layers, folder / "stack.onnx")
        size = model.stat().st_size
        copy, _ = cost(output, "dd", f"if={model}", f"of={output}", f"bs={size}")
        print_row(layers, hidden, round(size / 1e6), copy, *cost(output, PROGRAM, model, output))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", choices=["layers", "loops", "conversion"])
    parser.add_argument("--chart", type=Path, help="draw the layers' table to this .svg file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only in (None, "layers"):
            timings = time_layers(Path(folder))
            if arguments.chart:
                draw(timings, arguments.chart)
        if arguments.only in (None, "loops"):
            time_loops(Path(folder))
        if arguments.only in (None, "conversion"):
            time_conversions(Path(folder))


if __name__ == "__main__":
    main()
