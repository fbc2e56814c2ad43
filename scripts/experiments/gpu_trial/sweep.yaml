# The sweep of the GPU bundle: every family and precision, and the large bf16 case of the utilisation target.
#
# With one round each row is written as it is measured, so the time limit loses only the cases not reached.
name: gpu-trial
measure: {rounds: 1, repeats: 9, warmup: 500ms, sample_time: 100ms, timeout: 60s}
defaults: {precision: bf16}
sweeps:
  - {model: fc, layers: 4, nodes: 8192, input: 8000, output: 1000, batch: 16384}
  - {model: fc, layers: 32, nodes: 64, input: 2000, output: 1000, batch: 64, precision: fp32}
  - {model: fc, layers: 8, nodes: 2048, input: 2000, output: 1000, batch: 2048, precision: tf32}
  - {model: cnn, block: residual, blocks: 2, filters: 32, image: 200, output: 1000, batch: 64, precision: [fp32, fp16]}
  - {model: rnn, cell: lstm, layers: 5, embedding: 500, length: 50, vocab: 512, batch: 256, precision: tf32}
  - {model: rnn, cell: gru, layers: 1, embedding: 900, length: 50, vocab: 512, batch: 64}
  - {model: transformer, layers: 4, embedding: 768, heads: 12, length: 256, vocab: 8192, batch: 16, mode: [train, decode]}
  - {model: transformer_base, batch: 16}
  - {model: resnet50, batch: 64, mode: [train, infer]}
  - {model: retinanet, batch: 4}
