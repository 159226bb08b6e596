"""Writes the models of this folder, with random weights. README.md says how to run it."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from onnxscript import opset18 as op
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

FOLDER = Path(__file__).parent
WIDTH, HIDDEN, CLASSES = 8, 16, 4


class Classifier(nn.Module):
    """A recurrent layer, and a score for each class at each step."""

    def __init__(self, rnn: nn.RNNBase) -> None:
        super().__init__()
        self.rnn = rnn
        self.head = nn.Linear(HIDDEN * (1 + rnn.bidirectional), CLASSES)

    def forward(self, features: Tensor) -> Tensor:
        return self.head(self.rnn(features)[0])


class ConvGru(nn.Module):
    """Two convolutions that read only the past, and then a GRU, as in a keyword spotter."""

    def __init__(self) -> None:
        super().__init__()
        self.near = nn.Conv1d(WIDTH, HIDDEN, 3)
        self.far = nn.Conv1d(HIDDEN, HIDDEN, 3, dilation=2)
        self.rnn = nn.GRU(HIDDEN, 6 * HIDDEN)
        self.head = nn.Linear(6 * HIDDEN, CLASSES)

    def forward(self, features: Tensor) -> Tensor:
        x = self.near(nn.functional.pad(features.permute(1, 2, 0), (2, 0))).relu()
        x = self.far(nn.functional.pad(x, (4, 0))).relu()
        return self.head(self.rnn(x.permute(2, 0, 1))[0])


class CentredGru(nn.Module):
    """A GRU between two centred convolutions, which together read three steps ahead."""

    def __init__(self) -> None:
        super().__init__()
        self.before = nn.Conv1d(WIDTH, HIDDEN, 5, padding=2)
        self.rnn = nn.GRU(HIDDEN, HIDDEN)
        self.after = nn.Conv1d(HIDDEN, CLASSES, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        x = self.rnn(self.before(features.permute(1, 2, 0)).relu().permute(2, 0, 1))[0]
        return self.after(x.permute(1, 2, 0)).permute(2, 0, 1)


class FrameLstm(nn.Module):
    """One frame a call. The past two frames of a convolution and both states of an LSTM are packed into one tensor."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(WIDTH, HIDDEN, 3)
        self.rnn = nn.LSTM(HIDDEN, HIDDEN)
        self.head = nn.Linear(HIDDEN, CLASSES)

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        past, h, c = state.split([2 * WIDTH, HIDDEN, HIDDEN])
        frames = torch.cat([past.view(1, WIDTH, 2), features.view(1, WIDTH, 1)], 2)
        y, (h, c) = self.rnn(self.conv(frames).relu().permute(2, 0, 1), (h.view(1, 1, -1), c.view(1, 1, -1)))
        return self.head(y.view(HIDDEN)), torch.cat([frames[..., 1:].flatten(), h.flatten(), c.flatten()])


class Packed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rnn = nn.LSTM(WIDTH, HIDDEN, bidirectional=True)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        return pad_packed_sequence(self.rnn(pack_padded_sequence(features, lengths, enforce_sorted=False))[0])[0]


class LoopedLstm(nn.Module):
    """A plain LSTM that is written out by hand, and so exported as a Loop."""

    def __init__(self) -> None:
        super().__init__()
        self.from_input = nn.Linear(WIDTH, 4 * HIDDEN)
        self.from_state = nn.Linear(HIDDEN, 4 * HIDDEN)

    def forward(self, features: Tensor) -> Tensor:
        h = c = features.new_zeros(features.size(1), self.from_state.in_features)
        outputs = []
        for step in range(features.size(0)):
            i, f, g, o = (self.from_input(features[step]) + self.from_state(h)).chunk(4, 1)
            c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
            h = torch.sigmoid(o) * torch.tanh(c)
            outputs.append(h)
        return torch.stack(outputs)


class ProjectedLstm(nn.Module):
    """Peepholes, a cell clip and a projection. No ONNX operator has the last two, so it is exported as a Loop."""

    def __init__(self) -> None:
        super().__init__()
        self.gates = nn.Linear(WIDTH + CLASSES, 4 * HIDDEN)
        self.projection = nn.Linear(HIDDEN, CLASSES, bias=False)
        self.peep_i, self.peep_f, self.peep_o = (nn.Parameter(torch.randn(HIDDEN) / 3) for _ in range(3))

    def forward(self, features: Tensor) -> Tensor:
        h = features.new_zeros(features.size(1), self.projection.out_features)
        c = features.new_zeros(features.size(1), self.projection.in_features)
        outputs = []
        for step in range(features.size(0)):
            i, f, g, o = self.gates(torch.cat([features[step], h], 1)).chunk(4, 1)
            c = torch.sigmoid(f + self.peep_f * c) * c + torch.sigmoid(i + self.peep_i * c) * torch.tanh(g)
            c = c.clamp(-0.25, 0.25)
            h = self.projection(torch.sigmoid(o + self.peep_o * c) * torch.tanh(c))
            outputs.append(h)
        return torch.stack(outputs)


class SteppedLstm(nn.Module):
    """A Python loop over a cell. Tracing writes out each of its steps."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(WIDTH, HIDDEN)
        self.head = nn.Linear(HIDDEN, CLASSES)

    def forward(self, features: Tensor) -> Tensor:
        state = None
        scores = []
        for step in range(features.size(1)):
            state = self.cell(features[:, step], state)
            scores.append(self.head(state[0]))
        return torch.stack(scores, 1)


def export_steps(name: str, module: nn.Module) -> None:
    example = (torch.randn(1, 19, WIDTH),)
    names = {"input_names": ["features"], "output_names": ["scores"]}
    torch.onnx.export(module.eval(), example, FOLDER / name, dynamo=False, opset_version=17, **names)


def export_frame(name: str, module: nn.Module) -> None:
    example = (torch.randn(WIDTH), torch.randn(2 * WIDTH + 2 * HIDDEN))
    names = {"input_names": ["features", "state"], "output_names": ["scores", "next_state"]}
    torch.onnx.export(module.eval(), example, FOLDER / name, dynamo=False, opset_version=17, **names)


def export_traced(name: str, module: nn.Module, with_lengths: bool = False) -> None:
    inputs = {"features": torch.randn(5, 2, WIDTH)} | ({"lengths": torch.tensor([3, 5])} if with_lengths else {})
    axes = {key: {0: "N"} if key == "lengths" else {0: "T", 1: "N"} for key in [*inputs, "scores"]}
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        FOLDER / name,
        dynamo=False,
        opset_version=17,
        input_names=list(inputs),
        output_names=["scores"],
        dynamic_axes=axes,
    )


def translate_gru(x: Tensor, h0: Tensor, parameters: Sequence[Tensor], *_settings: object) -> tuple[Tensor, Tensor]:
    """One bidirectional layer, batch first. Without this, onnxscript 0.5.6 has the exporter write out each step."""

    def reordered(tensor: Tensor) -> Tensor:
        reset, update, new = (op.Slice(tensor, [at * HIDDEN], [(at + 1) * HIDDEN], [0]) for at in range(3))
        return op.Unsqueeze(op.Concat(update, reset, new, axis=0), [0])

    w, r, wb, rb = (op.Concat(reordered(parameters[at]), reordered(parameters[at + 4]), axis=0) for at in range(4))
    operands = op.Transpose(x, perm=[1, 0, 2]), w, r, op.Concat(wb, rb, axis=1), None, h0
    y, h = op.GRU(*operands, direction="bidirectional", hidden_size=HIDDEN, linear_before_reset=1)
    return op.Reshape(op.Transpose(y, perm=[2, 0, 1, 3]), [0, 0, -1]), h


def export_dynamo(name: str, module: nn.Module) -> None:
    model = torch.onnx.export(
        module.eval(),
        (torch.randn(2, 5, WIDTH),),
        dynamo=True,
        output_names=["scores"],
        custom_translation_table={torch.ops.aten.gru.input: translate_gru},
        verbose=False,
    ).model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that exported it.
    onnx.save(model, FOLDER / name)


def main() -> None:
    torch.manual_seed(0)
    export_traced("gru.onnx", Classifier(nn.GRU(WIDTH, HIDDEN)))
    export_traced("lstm_stacked.onnx", Classifier(nn.LSTM(WIDTH, HIDDEN, num_layers=2, bidirectional=True)))
    export_traced("rnn_relu.onnx", Classifier(nn.RNN(WIDTH, HIDDEN, nonlinearity="relu")))
    export_traced("lstm_packed.onnx", Packed(), with_lengths=True)
    export_traced("lstm_projected_loop.onnx", torch.jit.script(ProjectedLstm()))
    export_dynamo("gru_dynamo.onnx", Classifier(nn.GRU(WIDTH, HIDDEN, bidirectional=True, batch_first=True)))
    export_traced("lstm_loop.onnx", torch.jit.script(LoopedLstm()))
    export_traced("conv_gru.onnx", ConvGru())
    export_steps("lstm_steps.onnx", SteppedLstm())
    export_traced("centred_gru.onnx", CentredGru())
    export_frame("lstm_frame.onnx", FrameLstm())


if __name__ == "__main__":
    main()
