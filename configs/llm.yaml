# Eight open language models in bf16: the time to the first token, and tokens a second in decoding.
#
# The weights of the four largest need 14.5, 16.1, 61.1 and 93.4 GB; `dnnsweep plan llm` says which cases fit.
name: llm
x-shapes:
  - &smollm2-135m {name: SmolLM2-135M, layers: 30, embedding: 576, heads: 9, kv_heads: 3, head_size: 64,
                   feed_forward: 1536, vocab: 49152, tied: true}
  - &qwen25-05b {name: Qwen2.5-0.5B, layers: 24, embedding: 896, heads: 14, kv_heads: 2, head_size: 64,
                 feed_forward: 4864, vocab: 151936, tied: true, qkv_bias: true}
  - &qwen3-06b {name: Qwen3-0.6B, layers: 28, embedding: 1024, heads: 16, kv_heads: 8, head_size: 128,
                feed_forward: 3072, vocab: 151936, tied: true, qk_norm: true}
  - &llama32-1b {name: Llama-3.2-1B, layers: 16, embedding: 2048, heads: 32, kv_heads: 8, head_size: 64,
                 feed_forward: 8192, vocab: 128256, tied: true}
  - &mistral-7b {name: Mistral-7B, layers: 32, embedding: 4096, heads: 32, kv_heads: 8, head_size: 128,
                 feed_forward: 14336, vocab: 32000}
  - &llama3-8b {name: Llama-3-8B, layers: 32, embedding: 4096, heads: 32, kv_heads: 8, head_size: 128,
                feed_forward: 14336, vocab: 128256}
  - &qwen3-30b-a3b {name: Qwen3-30B-A3B, layers: 48, embedding: 2048, heads: 32, kv_heads: 4, head_size: 128,
                    feed_forward: 768, experts: 128, active_experts: 8, vocab: 151936, qk_norm: true}
  - &mixtral-8x7b {name: Mixtral-8x7B, layers: 32, embedding: 4096, heads: 32, kv_heads: 8, head_size: 128,
                   feed_forward: 14336, experts: 8, active_experts: 2, vocab: 32000}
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
  - <<: [*qwen3-30b-a3b, *prefill]
  - <<: [*qwen3-30b-a3b, *decode]
  - <<: [*mixtral-8x7b, *prefill]
  - <<: [*mixtral-8x7b, *decode]
