# Language models and 8 bits on a GPU, for docs/performance.md. It is measured as gpu-yardstick is, so that both can share a file.
name: gpu-inference
measure: {rounds: 1, repeats: 7, warmup: 200ms, sample_time: 50ms}
x-1b: &1b {model: llama, layers: 16, embedding: 2048, heads: 32, kv_heads: 8, feed_forward: 8192, vocab: 128256, tied: true}
x-8b: &8b {model: llama, layers: 32, embedding: 4096, heads: 32, kv_heads: 8, feed_forward: 14336, vocab: 128256}
x-30b: &30b {model: llama, layers: 48, embedding: 2048, heads: 32, kv_heads: 4, head_size: 128, feed_forward: 768, vocab: 151936,
             qk_norm: true, experts: 128, active_experts: 8}
x-8x7b: &8x7b {<<: *8b, vocab: 32000, experts: 8, active_experts: 2}
defaults: {batch: 1, precision: bf16}
sweeps:
  - {<<: *1b, mode: decode, length: 1024}
  - {<<: *1b, mode: train, length: 2048, batch: 4, optimizer: adam}
  - {<<: *8b, mode: decode, length: 1024, batch: 32}
  - {<<: *8b, mode: decode, length: 1024, precision: [bf16, fp8, int8]}
  - {<<: *8b, mode: prefill, length: 2048, precision: [bf16, fp8, int8]}
  - {model: resnet50, mode: infer, batch: 256, precision: [bf16, fp8, int8]}
  - {<<: *30b, mode: decode, length: 1024, precision: [bf16, fp8]}
  - {<<: *30b, mode: decode, length: 1024, batch: 32}
  - {<<: *30b, mode: prefill, length: 2048}
  - {<<: *30b, layers: 2, mode: train, length: 2048, batch: 4, optimizer: adam}
  - {<<: *8x7b, mode: decode, length: 1024, precision: fp8}
  - {<<: *8x7b, mode: prefill, length: 2048, precision: fp8}
