# Weak and strong scaling of data-parallel training, as in Figure 4 of the ParaDnn paper.
# Rank counts that do not fit are `unsupported`. With one thread for each rank, a CPU's ranks compare as cards do.
name: scaling
threads: 1
defaults: {ranks: [1, 2, 4, 8]}
sweeps:
  # Weak scaling: each rank keeps its batch.
  - {model: fc, layers: 8, nodes: [512, 2048], input: 2000, output: 1000, batch_per_rank: [64, 512]}
  - {model: cnn, block: residual, blocks: 2, filters: [16, 64], image: 64, output: 1000, batch_per_rank: [8, 32]}
  - {model: rnn, cell: lstm, layers: 2, embedding: 500, length: 20, vocab: 1024, batch_per_rank: [16, 64]}
  # Strong scaling: the ranks divide one batch.
  - {model: fc, layers: 8, nodes: [512, 2048], input: 2000, output: 1000, batch: 512}
  - {model: cnn, block: residual, blocks: 2, filters: [16, 64], image: 64, output: 1000, batch: 32}
  - {model: rnn, cell: lstm, layers: 2, embedding: 500, length: 20, vocab: 1024, batch: 64}
