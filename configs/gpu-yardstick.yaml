# The cases on which GPU speed is compared.
#
# They are corners of ParaDnn's grids, the real models, and two language models.
name: gpu-yardstick
measure: {rounds: 1, repeats: 7, warmup: 200ms, sample_time: 50ms}
defaults: {precision: bf16}
sweeps:
  - {model: fc, layers: 4, nodes: 8192, input: 8000, output: 1000, batch: 16384}
  - {model: fc, layers: 8, nodes: 4096, input: 2000, output: 1000, batch: 256}
  - {model: fc, layers: 16, nodes: 1024, input: 2000, output: 1000, batch: 1024}
  - {model: fc, layers: 64, nodes: 256, input: 4000, output: 600, batch: 4096}
  - {model: fc, layers: 32, nodes: 64, input: 2000, output: 1000, batch: 64}
  - {model: cnn, block: residual, blocks: 1, filters: 16, image: 200, output: 500, batch: 256}
  - {model: cnn, block: residual, blocks: 4, filters: 64, image: 200, output: 1000, batch: 256}
  - {model: cnn, block: bottleneck, blocks: 2, filters: 32, image: 250, output: 1500, batch: 128}
  - {model: rnn, cell: rnn, layers: 5, embedding: 100, length: 50, vocab: 32, batch: 64}
  - {model: rnn, cell: lstm, layers: 13, embedding: 100, length: 90, vocab: 2, batch: 16}
  - {model: rnn, cell: lstm, layers: 5, embedding: 500, length: 50, vocab: 512, batch: 256}
  - {model: rnn, cell: gru, layers: 1, embedding: 900, length: 90, vocab: 128, batch: 1024}
  - {model: [resnet50, mobilenet, squeezenet], batch: 256}
  - {model: densenet121, batch: 128}
  - {model: resnet50, batch: [1, 256], mode: infer}
  - {model: transformer, layers: 12, embedding: 768, heads: 12, length: 1024, vocab: 50304, batch: 16, optimizer: adam}
  - {model: transformer, layers: 24, embedding: 2048, heads: 16, length: 1024, vocab: 32768, batch: [1, 32], mode: decode}
