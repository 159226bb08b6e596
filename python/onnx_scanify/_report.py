"""A report is the dictionary that --report writes as JSON."""

from typing import Literal, TypedDict


class NodeReport(TypedDict):
    name: str
    op: str
    location: str
    direction: str
    input_size: int | None
    hidden_size: int | None
    attributes: list[str]
    constant_weights: bool | None
    quantized: bool
    outcome: Literal["scan", "unrolled", "kept", "refused", "removed", "loop", "native"]
    reason: str
    native_op: str
    merged: bool
    calibration_gain_db: float | None
    steps: int | None


class FreedSizeReport(TypedDict):
    kind: Literal["batch", "length"]
    traced: int
    size: int | str
    inputs: dict[str, int]
    outputs: dict[str, int]


class StateReport(TypedDict):
    node: str
    state: str
    input: str
    output: str
    has_default: bool
    shape: list[int | str]
    type: str


class StreamReport(TypedDict):
    inputs: dict[str, int]
    outputs: dict[str, int | None]
    multiple: int
    delay: dict[str, int]
    present: str | None
    flush: int
    length_multiple: int
    length_remainder: int
    length: dict[str, list[list[int]]] | None


class SequenceReport(TypedDict):
    axis: str
    nodes: int
    nodes_in_loops: int


class OutputReport(TypedDict):
    name: str
    max_absolute: float | None
    max_relative: float | None
    tolerance: float
    mismatch: str
    scale: float
    snr_db: float | None
    agreement: float | None
    worst_sample: int | None
    fed_back_snr_db: float | None
    judged: bool
    majority: float | None


class Verification(TypedDict):
    passed: bool
    runs: int
    outputs: list[OutputReport]
    notes: list[str]
    failure: str
    pieces_agree: bool | None
    layers: list[OutputReport]
    samples: int
    min_snr_db: float | None


class FileReport(TypedDict):
    path: str
    bytes: int


class ModelReport(TypedDict):
    opset: int
    exporter: str
    bytes: int


class ValueReport(TypedDict):
    name: str
    type: str
    shape: list[int | str] | None


class BranchInputReport(TypedDict):
    name: str
    values: list[str]


class TimeReport(TypedDict):
    kind: Literal["dynamic", "traced", "frame"]
    inputs: dict[str, int]


class CommandReport(TypedDict):
    job: Literal["target", "stream", "sequence", "free", "faster"]
    flags: list[str]


class Report(TypedDict):
    nodes: list[NodeReport]
    states: list[StateReport]
    warnings: list[str]
    verification: Verification | None
    files: list[FileReport]
    operators: dict[str, int]
    unsupported: dict[str, int]
    stream: StreamReport | None
    hints: list[str]
    freed: list[FreedSizeReport]
    approximations: list[str]
    sequence: SequenceReport | None
    model: ModelReport | None
    inputs: list[ValueReport]
    outputs: list[ValueReport]
    state_pairs: list[list[str]]
    branch_inputs: list[BranchInputReport]
    time: TimeReport | None
    lacks: dict[str, dict[str, int]]
    commands: list[CommandReport]
    refusals: dict[str, str]
