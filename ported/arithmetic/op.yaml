format: 1

ops:
  add:
    schemas:
      - add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
      - add_.Tensor(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> Tensor(a!)
      - add.out(Tensor self, Tensor other, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)
      - add.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
      - add_.Scalar(Tensor(a!) self, Scalar other, Scalar alpha=1) -> Tensor(a!)
      - add.Scalar_out(Tensor self, Scalar other, Scalar alpha=1, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  mul:
    schemas:
      - mul.Tensor(Tensor self, Tensor other) -> Tensor
      - mul_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)
      - mul.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)
      - mul.Scalar(Tensor self, Scalar other) -> Tensor
      - mul_.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)
      - mul.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  muladd:
    schemas:
      - muladd(Tensor self, Tensor other, Scalar c) -> Tensor
      - muladd_(Tensor(a!) self, Tensor other, Scalar c) -> Tensor(a!)
      - muladd.out(Tensor self, Tensor other, Scalar c, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

implementations:
  legacy:
    runtime: th
    sources: [legacy/arithmetic/*.c, legacy/arithmetic/*.cpp, legacy/arithmetic/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/arithmetic/*.cpp, ported/arithmetic/*.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:

benchmarks:
  - name: contiguous
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out, functional, in-place]
  - name: row broadcast
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    layouts: {other: row}
  - name: one transposed
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    layouts: {other: transposed}
  - name: one transposed, odd
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    forms: [out]
    layouts: {other: transposed}
  - name: narrowed
    shape: {cpu: [4096, 4094], cuda: [8192, 8190]}
    layouts: {self: narrowed, other: narrowed}
  - name: batched, column broadcast
    shape: {cpu: [64, 509, 515], cuda: [256, 509, 515]}
    forms: [out]
    layouts: {other: column}
  - name: medium
    shape: [512, 512]
    forms: [functional]
  - name: tiny
    shape: [4, 4]
    forms: [functional, in-place]
    dtypes: [float32]
  - name: scalar
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    ops: [add, mul]
    forms: [functional]
    args: {other: 1.5}
