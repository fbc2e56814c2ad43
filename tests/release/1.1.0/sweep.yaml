name: released
threads: 1
measure: {rounds: 2, repeats: 2, warmup: 1ms, sample_time: 1ms}
defaults: {batch: 2}
sweeps:
  - {model: fc, layers: 2, nodes: 64, input: 32, output: 16, feed: serial}
  - {model: fc, layers: 2, nodes: 64, input: 32, output: 16, mode: infer, precision: [fp32, int8]}
  - {model: llama, layers: 1, embedding: 32, heads: 2, feed_forward: 32, vocab: 32, length: 8, mode: decode, precision: w4a16}
