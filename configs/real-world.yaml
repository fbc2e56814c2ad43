# Six published models, in training and in inference at batch 1.
#
# The training batches fit in 16 GB and take seconds on two cores. A GPU needs larger ones: --set mode=train --set batch=64.
name: real-world
sweeps:
  - {model: [resnet50, densenet121, squeezenet, mobilenet], batch: 8}
  - {model: retinanet, batch: 1}
  - {model: transformer_base, batch: 4}
  - model: [resnet50, densenet121, squeezenet, mobilenet, retinanet, transformer_base]
    batch: 1
    mode: infer
