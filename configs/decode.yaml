# Token-by-token decoding in bf16 at batches of 1 to 256: why serving needs large batches.
#
# A step reads every weight once, whatever the batch. With a context this short the cache adds little traffic,
# so the intensity starts near 1 FLOP a byte and rises almost as the batch does.
name: decode
sweeps:
  - model: transformer
    mode: decode
    precision: bf16
    layers: 4
    embedding: 1536
    heads: 12
    length: 16
    vocab: 16384
    batch: {from: 1, to: 256, times: 2}
