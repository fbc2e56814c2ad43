# A first look at every family but llama, in training and inference: about a minute on two cores.
#
# To make a sweep of your own, copy this file, change it, and try it:
#
#   dnnsweep plan mine.yaml     lists the cases and runs nothing
#   dnnsweep run mine.yaml      measures them
#
# Only `sweeps` is required. docs/config.md has every key.
name: default

# Where and how to measure. These lines show the defaults, or an example.
# backends: [onednn, cudnn]     # without it: every native backend that finds its device
# threads: [1, 2]               # without it: the physical cores that this process may use
# measure: {rounds: 3, repeats: 5, warmup: 100ms, sample_time: 20ms, timeout: 10m}

# These apply to every sweep that does not set them.
defaults:
  mode: [train, infer]
  precision: fp32               # or tf32, bf16, fp16; for inference also int8, fp8, w8a16, w4a16

# A key takes a value, a list or a range, and a sweep is every combination of them. Each sweep here varies a
# width and the batch, which gives `dnnsweep report` two axes for a heat map.
sweeps:
  - model: fc                   # fully connected layers
    layers: 4
    nodes: {from: 64, to: 1024, times: 4}     # 64, 256, 1024; `step` adds where `times` multiplies
    input: 1000
    output: 1000
    batch: [8, 32, 128]

  - model: cnn                  # a residual network of four groups of blocks
    block: [residual, bottleneck]
    blocks: 1
    filters: [16, 32]
    image: 64
    output: 100
    batch: [2, 8]

  - model: rnn                  # stacked recurrent cells
    cell: [rnn, lstm, gru]
    layers: 1
    embedding: [64, 256]
    length: 20
    vocab: 256
    batch: [8, 32]
    exclude:                    # leaves out the cases that match all keys of a rule
      - {mode: infer, batch: 32}

  - model: transformer          # a causal decoder, which also has the modes `prefill` and `decode`
    layers: 2
    embedding: [64, 128]
    heads: 4
    length: 64
    vocab: 1000
    batch: [2, 8]
