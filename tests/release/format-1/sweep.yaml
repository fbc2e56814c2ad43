name: released
threads: 1
measure: {rounds: 3, repeats: 2, warmup: 1ms, sample_time: 1ms}
defaults: {seed: 7, learning_rate: 1e-2}
sweeps:
  - model: fc
    layers: 2
    nodes: 16
    input: 8
    output: 4
    batch: {from: 1, to: 4, times: 2}
    mode: [train, infer]
    exclude: [{batch: [1, 4], mode: infer}]
