"""A network with its seeded batch and its loss, and the `fc` and `rnn` families of docs/models.md."""

import torch.nn.functional as F
from torch import Tensor, nn

from seeded_data import INPUT_STREAM, LABEL_STREAM, Stream


class Classifier(nn.Module):
    """Like every model of this folder, it gives a list of outputs when called, and `loss` takes that list."""

    def __init__(self, network: nn.Module, inputs: Tensor, labels: Tensor) -> None:
        super().__init__()
        self.network = network
        self.inputs = nn.Buffer(inputs)
        self.labels = nn.Buffer(labels.flatten())

    def forward(self) -> list[Tensor]:
        return [self.network(self.inputs)]

    def loss(self, outputs: list[Tensor]) -> Tensor:
        return F.cross_entropy(outputs[0].flatten(0, -2), self.labels)


def seeded_tokens(seed: int, vocab: int, *shape: int) -> list[Tensor]:
    """The input and the labels."""
    return [Stream(seed, stream).integers(vocab, *shape) for stream in (INPUT_STREAM, LABEL_STREAM)]


def fc(batch: int, seed: int, layers: int, nodes: int, input: int, output: int) -> Classifier:
    network = nn.Sequential()
    for inputs in [input] + [nodes] * (layers - 1):
        network.extend([nn.Linear(inputs, nodes), nn.ReLU(inplace=True)])
    network.append(nn.Linear(nodes, output))
    features = Stream(seed, INPUT_STREAM).reals(batch, input) / 2
    return Classifier(network, features, Stream(seed, LABEL_STREAM).integers(output, batch))


class Recurrent(nn.Module):
    def __init__(self, cell: str, layers: int, width: int, vocab: int) -> None:
        super().__init__()
        self.table = nn.Embedding(vocab, width)
        self.cells = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}[cell](width, width, layers)
        self.output = nn.Linear(width, vocab)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.output(self.cells(self.table(tokens))[0])


def rnn(batch: int, seed: int, cell: str, layers: int, embedding: int, length: int, vocab: int) -> Classifier:
    return Classifier(Recurrent(cell, layers, embedding, vocab), *seeded_tokens(seed, vocab, length, batch))
