# Twelve quick cases for a regression gate: about a minute on two cores.
#
# Steps of a few milliseconds are long enough to time and short enough to fit between bursts of noise.
# The gate takes one observation from each round, so there are more rounds than usual, and shorter ones.
name: nightly
measure: {rounds: 24, repeats: 5, warmup: 20ms, sample_time: 5ms}
sweeps:
  - {model: fc, layers: 32, nodes: 64, input: 2000, output: 1000, batch: 64}
  - {model: fc, layers: 4, nodes: 512, input: 1000, output: 1000, batch: 128}
  - {model: fc, layers: 4, nodes: 1024, input: 1000, output: 1000, batch: 64, mode: infer}
  - {model: cnn, block: residual, blocks: 1, filters: 16, image: 64, output: 100, batch: 8}
  - {model: cnn, block: bottleneck, blocks: 1, filters: 16, image: 64, output: 100, batch: 8}
  - {model: cnn, block: bottleneck, blocks: 2, filters: 32, image: 128, output: 100, batch: 2, mode: infer}
  - {model: rnn, cell: rnn, layers: 2, embedding: 128, length: 20, vocab: 256, batch: 32}
  - {model: rnn, cell: lstm, layers: 1, embedding: 256, length: 20, vocab: 256, batch: 16}
  - {model: rnn, cell: gru, layers: 2, embedding: 128, length: 20, vocab: 256, batch: 16}
  - {model: rnn, cell: lstm, layers: 1, embedding: 256, length: 20, vocab: 256, batch: 32, mode: infer}
  - {model: transformer, layers: 2, embedding: 128, heads: 4, length: 64, vocab: 1000, batch: 4}
  - {model: transformer, layers: 2, embedding: 256, heads: 4, length: 64, vocab: 1000, batch: 4, mode: infer}
