sweeps:
  - {model: module, from: "recommender.py:make", args: {tables: [8, 26]}, batch: 512, mode: [train, infer]}
