# The small corner of ParaDnn's three grids, sized for a CPU: 304 cases.
#
# Every case is also in the full grids, so its rows join theirs. Every hyperparameter takes at least two
# values, so that a report can fit a regression weight for each.
name: paradnn-cpu
sweeps:
  - model: fc
    layers: [4, 8, 16]
    nodes: {from: 32, to: 2048, times: 4}
    input: [2000, 8000]
    output: [200, 1000]
    batch: [64, 256, 1024]

  - model: cnn
    block: [residual, bottleneck]
    blocks: [1, 2]
    filters: [16, 32]
    image: [200, 250]
    output: [500, 1500]
    batch: [64, 128]

  - model: rnn
    cell: [rnn, lstm, gru]
    layers: [1, 5]
    embedding: [100, 500]
    length: [10, 50]
    vocab: [32, 512]
    batch: [16, 64]
