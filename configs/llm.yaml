# Six open language models in bf16: the time to the first token, and tokens a second in decoding.
#
# The two largest need 14.5 and 16.1 GB for their weights; `dnnsweep plan llm` says which cases fit.
name: llm
x-shapes:
  - &smollm2-135m {layers: 30, embedding: 576, heads: 9, kv_heads: 3, head_size: 64, feed_forward: 1536,
                   vocab: 49152, tied: true}
  - &qwen25-05b {layers: 24, embedding: 896, heads: 14, kv_heads: 2, head_size: 64, feed_forward: 4864,
                 vocab: 151936, tied: true, qkv_bias: true}
  - &qwen3-06b {layers: 28, embedding: 1024, heads: 16, kv_heads: 8, head_size: 128, feed_forward: 3072,
                vocab: 151936, tied: true, qk_norm: true}
  - &llama32-1b {layers: 16, embedding: 2048, heads: 32, kv_heads: 8, head_size: 64, feed_forward: 8192,
                 vocab: 128256, tied: true}
  - &mistral-7b {layers: 32, embedding: 4096, heads: 32, kv_heads: 8, head_size: 128, feed_forward: 14336,
                 vocab: 32000}
  - &llama3-8b {layers: 32, embedding: 4096, heads: 32, kv_heads: 8, head_size: 128, feed_forward: 14336,
                vocab: 128256}
x-modes:
  - &prefill {mode: prefill, length: [128, 512], batch: 1}
  - &decode {mode: decode, length: [128, 2048], batch: [1, 16]}
defaults: {model: llama, precision: bf16}
sweeps:
  - <<: [*smollm2-135m, *prefill]
  - <<: [*smollm2-135m, *decode]
  - <<: [*qwen25-05b, *prefill]
  - <<: [*qwen25-05b, *decode]
  - <<: [*qwen3-06b, *prefill]
  - <<: [*qwen3-06b, *decode]
  - <<: [*llama32-1b, *prefill]
  - <<: [*llama32-1b, *decode]
  - <<: [*mistral-7b, *prefill]
  - <<: [*mistral-7b, *decode]
  - <<: [*llama3-8b, *prefill]
  - <<: [*llama3-8b, *decode]
