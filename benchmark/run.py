"""Times converted models and the conversion itself, each beside its baseline, and prints Markdown tables."""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import models
import numpy as np
import onnx
import onnxruntime
import sequences
import streams
import whole_models
from chart import Timing, draw

PROGRAM = Path(__file__).parents[1] / "build" / "onnx-scanify"
STEPS = 100
FASTEST = "--target onnxruntime"
WAYS = ("bidirectional", "forward")


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def converted(model: Path, *flags: str) -> Path:
    result = model.with_name(f"result{''.join(flags)[:200]}.onnx".replace("/", "_"))
    subprocess.run([PROGRAM, model, result, *flags], check=True, capture_output=True)
    return result


def race(example: models.Example, *flag_lists: str, threads: int = 1) -> list[float]:
    """The original's milliseconds, and then each conversion's time over the original's. They take turns, so that a busy
    moment slows them alike, and the median of the rounds counts."""
    original, feeds = example
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # An idle session must not hold a core.
    paths = [original, *(converted(original, *flags.split()) for flags in flag_lists)]
    sessions = [onnxruntime.InferenceSession(path, options) for path in paths]
    for session in sessions:
        for got, wanted in zip(session.run(None, feeds), sessions[0].run(None, feeds), strict=True):
            np.testing.assert_allclose(got, wanted, atol=0.1)
    rounds: list[list[float]] = []
    end = time.perf_counter() + 1
    while len(rounds) < 7 or time.perf_counter() < end:
        rounds.append([])
        for session in sessions:
            start = time.perf_counter()
            session.run(None, feeds)
            rounds[-1].append(1000 * (time.perf_counter() - start))
    times = np.array(rounds)
    return [float(np.median(times[:, 0])), *np.median(times[:, 1:] / times[:, :1], axis=0).tolist()]


def time_whole_models(folder: Path) -> None:
    print_head("Model", "Has", "Original ms", "Scans", "`--target onnxruntime`")
    for make in whole_models.ALL:
        name = make.__name__.replace("_", " ").capitalize()
        print_row(name, make.__doc__, *race(make(folder / "whole.onnx"), "--loops", FASTEST))


def time_layers(folder: Path) -> list[Timing]:
    print_head("Layer", "Hidden", "Batch", "Native ms", "Scan", "int8", "2 threads: native ms", "Scan", "int8")
    timings = []
    for op, batch, hidden in itertools.product(models.GATES, (1, 16), (64, 128, 256, 512, 1024)):
        example = models.stack(op, models.normal(STEPS, batch, min(hidden, 256)), hidden, 1, folder / "layer.onnx")
        pair = [Timing(op, hidden, batch, n, *race(example, "", "--quantize int8", threads=n)) for n in (1, 2)]
        print_row(op, hidden, batch, *(figure for t in pair for figure in (t.native, t.scan, t.int8)))
        timings += pair
    return timings


def time_both_directions(folder: Path) -> None:
    print_head("Layer", "Hidden", "Batch", "Native ms", "Merged Scan", "Scan of one direction")
    for op, (hidden, batch) in itertools.product(models.GATES, ((16, 1), (64, 1), (128, 1), (16, 16))):
        x = models.normal(STEPS, batch, hidden)
        both, one = (race(models.fixed_layer(op, x, hidden, way, folder / "layer.onnx"), "") for way in WAYS)
        print_row(op, hidden, batch, *both, one[1])


def time_short_rnns(folder: Path) -> None:
    lengths = (1, 4, 8, 100)
    print_head("Hidden", "Batch", "1 step", *(f"{length} steps" for length in lengths[1:]))
    for hidden, batch in ((64, 1), (128, 1), (32, 4), (8, 16)):
        inputs = (models.normal(length, batch, hidden) for length in lengths)
        examples = (models.fixed_layer("RNN", x, hidden, "forward", folder / "layer.onnx") for x in inputs)
        print_row(hidden, batch, *(race(example, "")[1] for example in examples))


def time_loops(folder: Path) -> None:
    print_head("Hidden", "Loop ms", "Scan", "`--to native`")
    for hidden in (16, 64, 128, 256):
        example = models.lstm_loop(models.normal(STEPS, 1, hidden), folder / "loop.onnx")
        print_row(hidden, *race(example, "--loops", "--to native"))


def load_time(model: Path) -> float:
    """The best of three, in milliseconds."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return 1000 * min(timeit.repeat(lambda: onnxruntime.InferenceSession(model, options), number=1, repeat=3))


def time_unrolled_steps(folder: Path) -> None:
    print_head("Hidden", "Unrolled ms", "Scan", "LSTM", "Unrolled loads in ms", "Scan", "LSTM", "32 rows over 32 calls")
    for hidden in (16, 64, 128, 256):
        model, feeds = models.lstm_steps(models.normal(STEPS, 1, hidden), folder / "steps.onnx")
        unrolled, *rolled = (
            load_time(each) for each in (model, converted(model, "--roll"), converted(model, *FASTEST.split()))
        )
        (name,) = feeds
        batched = converted(model, *FASTEST.split(), f"--shape={name}={STEPS},N,{hidden}")
        one, many = (race((batched, {name: models.normal(STEPS, rows, hidden)}))[0] for rows in (1, 32))
        loads = (f"{load / unrolled:.3f}" for load in rolled)
        print_row(hidden, *race((model, feeds), "--roll", FASTEST), round(unrolled), *loads, many / (32 * one))


def time_streams(folder: Path) -> None:
    print_head("Model", "Has", "Steps in a chunk", "Their ms in the whole", "Chunk")
    for make, lengths in streams.CHUNKS:
        example = make(folder / "whole.onnx")
        for steps in lengths:
            streamed = converted(example[0], "--stream=T", f"--dim=T={steps}", *FASTEST.split())
            whole, chunk = streams.milliseconds(example, streamed, steps)
            print_row(make.__name__.replace("_", " ").capitalize(), make.__doc__, steps, whole, chunk / whole)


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
        model, _ = models.stack("LSTM", models.normal(1, 1, hidden), hidden, layers, folder / "stack.onnx")
        size = model.stat().st_size
        copy, _ = cost(output, "dd", f"if={model}", f"of={output}", f"bs={size}")
        print_row(layers, hidden, round(size / 1e6), copy, *cost(output, PROGRAM, model, output))


def time_rolling(folder: Path) -> None:
    print_head("Steps", "Nodes", "`--simplify` s", "Peak MB", "`--roll` s", "Peak MB")
    output = folder / "output.onnx"
    for steps in (200, 2000, 20_000):
        model, _ = models.lstm_steps(models.normal(steps, 1, 16), folder / "steps.onnx")
        costs = (cost(output, PROGRAM, model, output, flag) for flag in ("--simplify", "--roll"))
        print_row(steps, len(onnx.load(model).graph.node), *itertools.chain(*costs))


def wall_time_and_peak(*command: str | Path) -> tuple[float, int]:
    """Of one run. The megabytes are those of its largest process."""
    result = subprocess.run(["time", "-f", "%e %M", *command], check=True, capture_output=True, text=True)
    seconds, kibibytes = map(float, result.stderr.split()[-2:])
    return seconds, round(kibibytes * 1024 / 1e6)


def time_sequences(folder: Path) -> None:
    print_head("Model", "500 calls ms", "One call", "With no target", "kB for each call")
    for make in whole_models.STEP_MODELS:
        example = make(folder / "step.onnx")
        flags = ("--sequence", *sequences.state_flags(example))
        fastest, plain = converted(example[0], *FASTEST.split(), *flags), converted(example[0], *flags)
        (many, one), (again, without) = (sequences.milliseconds(example[0], each, 500) for each in (fastest, plain))
        few, more = (wall_time_and_peak(sys.executable, sequences.__file__, fastest, n)[1] for n in ("1000", "21000"))
        name = make.__name__.replace("_", " ").capitalize()
        print_row(name, many, one / many, without / again, round((more - few) / 20))


def time_samples(folder: Path) -> None:
    print_head(
        "Samples",
        "File MB",
        "Nearest s",
        "Peak MB",
        "Calibrated s",
        "Peak MB",
        "Verified too s",
        "Peak MB",
        "Its run time",
    )
    steps, hidden = 20, 256
    example = models.stack("LSTM", models.normal(steps, 1, hidden), hidden, 1, folder / "layer.onnx")
    (name,) = example[1]
    output, samples = folder / "output.onnx", folder / "samples.npy"
    for count in (100, 1000, 10_000):
        # A few causes move all inputs, as in real data.
        np.save(samples, models.normal(count, steps, 1, 16) @ models.normal(16, hidden) / 8)
        flags = ("--quantize int8", f"--quantize int8 --samples={name}={samples}")
        commands = (*flags, flags[1] + " --verify --tolerance 1")
        costs = (wall_time_and_peak(PROGRAM, example[0], output, *each.split()) for each in commands)
        _, nearest, calibrated = race(example, *flags)
        print_row(count, round(samples.stat().st_size / 1e6), *itertools.chain(*costs), calibrated / nearest)


def time_fixed_integers(folder: Path) -> None:
    print_head("Frames", "int8 s", "Peak MB", "w8a16 s", "Peak MB")
    example = whole_models.denoiser(folder / "denoiser.onnx")
    name, frame = next(iter(example[1].items()))
    samples = folder / "frames.npy"
    command = (PROGRAM, example[0], folder / "output.onnx", f"--samples={name}={samples}", "--min-snr=0")
    for count in (300, 3000, 30_000):
        np.save(samples, models.normal(count, *frame.shape))
        flags = sequences.state_flags(example)
        costs = (wall_time_and_peak(*command, *flags, f"--quantize={mode}") for mode in ("int8", "w8a16"))
        print_row(count, *itertools.chain(*costs))


def main() -> None:
    tables: dict[str, Callable[[Path], list[Timing] | None]] = {
        "models": time_whole_models,
        "layers": time_layers,
        "bidirectional": time_both_directions,
        "rnn": time_short_rnns,
        "loops": time_loops,
        "steps": time_unrolled_steps,
        "streams": time_streams,
        "sequences": time_sequences,
        "conversion": time_conversions,
        "rolling": time_rolling,
        "samples": time_samples,
        "fixed": time_fixed_integers,
    }
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", choices=list(tables))
    parser.add_argument("--chart", type=Path, help="draw the layers' table to this .svg file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else tables:
            timings = tables[name](Path(folder))
            if timings and arguments.chart:
                draw(timings, arguments.chart)


if __name__ == "__main__":
    main()
