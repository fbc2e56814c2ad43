sweeps:
  - {model: module, from: "unet.py:make", args: {width: [16, 32], depth: 3}, batch: 8, mode: [train, infer]}
