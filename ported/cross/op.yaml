format: 1

ops:
  cross:
    schemas:
      - cross(Tensor self, Tensor other, int? dim=None) -> Tensor
      - cross.out(Tensor self, Tensor other, int? dim=None, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

implementations:
  legacy:
    runtime: th
    sources: [legacy/cross/*.c, legacy/cross/*.cpp, legacy/cross/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/cross/*.cpp, ported/cross/*.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:

benchmarks:
  - name: N x 3
    shape: {cpu: [4194304, 3], cuda: [16777216, 3]}
    forms: [out, functional]
    args: {dim: 1}
  - name: 3 x N
    shape: {cpu: [3, 4194304], cuda: [3, 16777216]}
    args: {dim: 0}
  - name: N x 3, odd
    shape: {cpu: [4000037, 3], cuda: [16000057, 3]}
    forms: [out]
    args: {dim: 1}
  - name: batched, odd
    shape: {cpu: [64, 3, 65539], cuda: [256, 3, 65539]}
    forms: [out]
    args: {dim: 1}
  - name: medium
    shape: [65536, 3]
    forms: [functional]
    args: {dim: 1}
  - name: tiny
    shape: [4, 3]
    forms: [functional]
    dtypes: [float32]
    args: {dim: 1}
