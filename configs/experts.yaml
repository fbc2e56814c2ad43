# Mixtures of experts over their number, the active ones, their width and the batch: 312 cases.
#
# The rest of the model is small and fixed, so that the experts decide a step's time. `experts: 0` is the dense
# model of the same width. Decoding gives an expert few tokens, and is bound by the weights that it reads;
# prefill gives it many. For training, add --set mode=train.
name: experts
defaults:
  name: mixture
  model: llama
  layers: 2
  embedding: 1024
  heads: 8
  kv_heads: 2
  length: 128
  vocab: 4096
  precision: bf16
  experts: [0, {from: 8, to: 128, times: 4}]      # 0, 8, 32, 128
  active_experts: {from: 1, to: 8, times: 2}
  feed_forward: {from: 256, to: 1024, times: 2}
sweeps:
  - {mode: prefill, batch: {from: 1, to: 16, times: 4}}
  - {mode: decode, batch: {from: 1, to: 256, times: 4}}
