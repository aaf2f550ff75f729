format: 1

ops:
  triu:
    schemas:
      - triu(Tensor self, SymInt diagonal=0) -> Tensor
      - triu_(Tensor(a!) self, SymInt diagonal=0) -> Tensor(a!)
      - triu.out(Tensor self, SymInt diagonal=0, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  tril:
    schemas:
      - tril(Tensor self, SymInt diagonal=0) -> Tensor
      - tril_(Tensor(a!) self, SymInt diagonal=0) -> Tensor(a!)
      - tril.out(Tensor self, SymInt diagonal=0, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

implementations:
  legacy:
    runtime: th
    sources: [legacy/triangular/*.c, legacy/triangular/*.cpp, legacy/triangular/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/triangular/*.cpp, ported/triangular/*.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:

benchmarks:
  - name: contiguous
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out, functional, in-place]
  - name: odd
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    forms: [out, in-place]
  - name: transposed
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    layouts: {self: transposed}
  - name: transposed, odd
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    forms: [out]
    layouts: {self: transposed}
  - name: narrowed
    shape: {cpu: [4096, 4094], cuda: [8192, 8190]}
    forms: [out]
    layouts: {self: narrowed}
  - name: batches of 16 x 16
    shape: {cpu: [65536, 16, 16], cuda: [262144, 16, 16]}
  - name: medium
    shape: [512, 512]
    forms: [functional]
  - name: tiny
    shape: [4, 4]
    forms: [functional, in-place]
    dtypes: [float32]
