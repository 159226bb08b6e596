"""Draws the table of layer speeds."""

from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Timing:
    op: str
    hidden: int
    batch: int
    threads: int
    native: float  # In milliseconds. The other two are over that.
    scan: float
    int8: float


def draw(timings: list[Timing], path: Path) -> None:
    ops, batches = list(dict.fromkeys(t.op for t in timings)), sorted({t.batch for t in timings})
    figure = Figure(figsize=(9, 5.2), layout="constrained")
    grid = figure.subplots(len(batches), len(ops), sharex=True, sharey=True, squeeze=False)
    for row, batch in zip(grid, batches, strict=True):
        for axes, op in zip(row, ops, strict=True):
            axes.axhline(1, color="gray", linewidth=1)
            for threads, style, label in ((1, "o-", "1 thread"), (2, ".:", "2 threads")):
                points = [t for t in timings if (t.op, t.batch, t.threads) == (op, batch, threads)]
                sizes = [t.hidden for t in points]
                axes.plot(sizes, [t.scan for t in points], "C0" + style, label=f"Scan, {label}")
                axes.plot(sizes, [t.int8 for t in points], "C1" + style, label=f"int8, {label}")
            axes.set(title=f"{op}, batch {batch}", xscale="log", yscale="log")
            axes.set_xticks(sizes, map(str, sizes))
            axes.set_yticks([1 / 8, 1 / 4, 1 / 2, 1, 2, 4], ["1/8", "1/4", "1/2", "1", "2", "4"])
            axes.minorticks_off()
    figure.supxlabel("hidden size")
    figure.supylabel("time / native kernel's time")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None})
