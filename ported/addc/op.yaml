format: 1

ops:
  addcdiv:
    schemas:
      - addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
      - addcdiv_(Tensor(a!) self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor(a!)
      - addcdiv.out(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1, Tensor(a!) out) -> Tensor(a!)
    dtypes: [float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  addcmul:
    schemas:
      - addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
      - addcmul_(Tensor(a!) self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor(a!)
      - addcmul.out(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1, Tensor(a!) out) -> Tensor(a!)
    dtypes: [uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

implementations:
  legacy:
    runtime: th
    sources: [legacy/addc/*.c, legacy/addc/*.cpp, legacy/addc/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/addc/*.cpp, ported/addc/*.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:

benchmarks:
  - name: contiguous
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out, functional, in-place]
  - name: row broadcast
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    layouts: {tensor2: row}
  - name: one transposed
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    layouts: {tensor2: transposed}
  - name: one transposed, odd
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    forms: [out]
    layouts: {tensor2: transposed}
  - name: narrowed
    shape: {cpu: [4096, 4094], cuda: [8192, 8190]}
    layouts: {self: narrowed, tensor1: narrowed, tensor2: narrowed}
  - name: batched, column broadcast
    shape: {cpu: [64, 509, 515], cuda: [256, 509, 515]}
    forms: [out]
    layouts: {tensor2: column}
  - name: medium
    shape: [512, 512]
    forms: [functional]
  - name: tiny
    shape: [4, 4]
    forms: [functional, in-place]
    dtypes: [float32]
