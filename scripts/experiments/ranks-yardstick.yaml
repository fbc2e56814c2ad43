# The yardstick's training cases on two ranks of one thread.
backends: [onednn, torch]
threads: 1
defaults: {ranks: 2}
sweeps:
  - {model: fc, layers: 32, nodes: 64, input: 2000, output: 1000, batch: 64}
  - {model: fc, layers: 4, nodes: 1024, input: 2000, output: 1000, batch: 64}
  - {model: fc, layers: 8, nodes: 512, input: 2000, output: 1000, batch: 512}
  - {model: fc, layers: 4, nodes: 2048, input: 2000, output: 1000, batch: 2048}
  - {model: cnn, block: residual, blocks: 1, filters: 16, image: 200, output: 1000, batch: 16}
  - {model: cnn, block: residual, blocks: 2, filters: 64, image: 200, output: 1000, batch: 8}
  - {model: cnn, block: bottleneck, blocks: 2, filters: 32, image: 200, output: 1000, batch: 8}
  - {model: rnn, cell: rnn, layers: 5, embedding: 100, length: 50, vocab: 1024, batch: 64}
  - {model: rnn, cell: lstm, layers: 1, embedding: 500, length: 50, vocab: 1024, batch: 64}
  - {model: rnn, cell: gru, layers: 5, embedding: 100, length: 50, vocab: 1024, batch: 16}
