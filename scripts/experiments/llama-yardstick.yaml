# Llama-3.2-1B's shape in every mode, against PyTorch, for docs/performance.md. It needs 16 GB.
name: llama-yardstick
backends: [onednn, torch, torch-compile]
measure: {rounds: 2, timeout: 20m}
defaults: {model: llama, layers: 16, embedding: 2048, heads: 32, kv_heads: 8, feed_forward: 8192, vocab: 128256,
           tied: true, batch: 1}
sweeps:
  - {mode: [train, infer, decode], length: 128, optimizer: sgd}
  - {mode: prefill, length: 512}
