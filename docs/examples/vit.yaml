sweeps:
  - {model: module, from: "vit.py:make", args: {width: [192, 384]}, batch: 8, mode: [train, infer]}
