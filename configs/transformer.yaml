# A grid of Transformer decoders over depth, width, length and batch, in training, inference and decoding.
name: transformer
sweeps:
  - model: transformer
    layers: [2, 4]
    embedding: {from: 128, to: 512, times: 2}
    heads: 4
    length: [64, 256]
    vocab: 4096
    batch: [1, 8]
    mode: [train, infer, decode]
