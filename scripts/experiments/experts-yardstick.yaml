# Layers of Qwen3-30B-A3B and Mixtral-8x7B against PyTorch, for docs/performance.md. The vocabulary is small, so
# that the layers take the time. Each dense model reads as many bytes in decoding as the mixture before it.
name: experts-yardstick
backends: [onednn, torch, torch-compile]
measure: {rounds: 3, repeats: 3, timeout: 20m}
defaults: {model: llama, layers: 1, heads: 32, head_size: 128, vocab: 1024, batch: 1, precision: bf16, optimizer: sgd}
sweeps:
  # Qwen3-30B-A3B. Training has a quarter of the experts, to fit in memory.
  - {embedding: 2048, kv_heads: 4, qk_norm: true, feed_forward: 768, experts: 128, active_experts: 8,
     layers: 2, mode: decode, length: 128}
  - {embedding: 2048, kv_heads: 4, qk_norm: true, feed_forward: 6144, layers: 2, mode: decode, length: 128}
  - {embedding: 2048, kv_heads: 4, qk_norm: true, feed_forward: 768, experts: 128, active_experts: 8,
     mode: prefill, length: 2048}
  - {embedding: 2048, kv_heads: 4, qk_norm: true, feed_forward: 768, experts: 128, active_experts: 8,
     mode: infer, length: 128}
  - {embedding: 2048, kv_heads: 4, qk_norm: true, feed_forward: 768, experts: 32, active_experts: 8,
     mode: train, length: 512}
  # Mixtral-8x7B, likewise
  - {embedding: 4096, kv_heads: 8, feed_forward: 14336, experts: 8, active_experts: 2, mode: decode, length: 128}
  - {embedding: 4096, kv_heads: 8, feed_forward: 28672, mode: decode, length: 128}
  - {embedding: 4096, kv_heads: 8, feed_forward: 14336, experts: 8, active_experts: 2, mode: prefill, length: 512}
  - {embedding: 4096, kv_heads: 8, feed_forward: 14336, experts: 8, active_experts: 2, mode: infer, length: 32}
  - {embedding: 4096, kv_heads: 8, feed_forward: 14336, experts: 2, active_experts: 1, mode: train, length: 256}
