# The cost of copying each batch from the host, as in Figure 5 of the ParaDnn paper.
# The models range from little to much arithmetic for each byte of input. `overlapped` is `unsupported` on a CPU.
name: infeed
defaults: {feed: [device, serial, overlapped]}
sweeps:
  - {model: fc, layers: 4, nodes: [32, 256, 2048], input: 8000, output: 1000, batch: 1024}
  - {model: cnn, block: residual, blocks: [1, 4], filters: [16, 64], image: 200, output: 1000, batch: 16}
  - {model: [squeezenet, mobilenet, resnet50], batch: 16}
