# A deep model whose reduction over the link of shaped-link.sh takes about as long as its backward pass.
backends: [onednn]
sweeps:
  - {model: fc, layers: 16, nodes: 256, input: 256, output: 256, batch: 5120, ranks: 2}
