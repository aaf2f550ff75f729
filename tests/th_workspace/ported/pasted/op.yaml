format: 1

ops:
  pick:
    schemas: ["pick(Tensor self, int dim, Tensor index) -> Tensor"]
    dtypes: [float32, float64]
    dispatch: {cpu: legacy, cuda: legacy}
  blend:
    schemas: ["blend(Tensor self, Tensor other) -> Tensor"]
    dtypes: [float32, float64]
    dispatch: {cpu: legacy, cuda: legacy}

implementations:
  legacy:
    runtime: th
    sources: [legacy/pasted/*.cpp]
