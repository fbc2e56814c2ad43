# One large case of each family under a long load, for a GPU's steady-state clocks and its energy.
#
# A short sample sees only boost clocks, and is too brief for the energy counter.
name: sustained
measure: {rounds: 3, repeats: 1, warmup: 5s, sample_time: 2s}
sweeps:
  - {model: fc, layers: 4, nodes: 4096, input: 4000, output: 1000, batch: 2048}
  - {model: cnn, block: bottleneck, blocks: 2, filters: 64, image: 200, output: 1000, batch: 64}
  - {model: rnn, cell: lstm, layers: 5, embedding: 500, length: 50, vocab: 512, batch: 256}
  - {model: transformer, layers: 4, embedding: 768, heads: 12, length: 256, vocab: 8192, batch: 16}
