# Llama-3.2-1B's shape and ResNet-50 in each precision of a CPU, for docs/performance.md.
name: llama-precisions
backends: [onednn]
x-shape: &llama {model: llama, layers: 16, embedding: 2048, heads: 32, kv_heads: 8, feed_forward: 8192,
                 vocab: 128256, tied: true}
defaults: {precision: [fp32, bf16, int8, w8a16, w4a16], batch: 1}
sweeps:
  - {<<: *llama, mode: decode, length: 128}
  - {<<: *llama, mode: prefill, length: 512}
  - {model: resnet50, mode: infer, batch: [1, 8], precision: [fp32, int8]}
