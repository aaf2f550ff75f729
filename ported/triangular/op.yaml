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
  # The steps of `atenport tour`, which nothing else builds.
  triu_tensor:
    runtime: aten
    sources: [ported/triangular/tour/2_tensor/triu.cpp]
  triu_by_address:
    runtime: aten
    sources: [ported/triangular/tour/3_by_address/triu.cpp]
  triu_by_index:
    runtime: aten
    sources:
      - ported/triangular/tour/4_by_index/triu.cpp
      - ported/triangular/tour/4_by_index/triu_cpu.cpp
      - ported/triangular/tour/4_by_index/triu_cuda.cu
  triu_behaviour:
    runtime: aten
    sources:
      - ported/triangular/tour/5_behaviour/triu.cpp
      - ported/triangular/tour/4_by_index/triu_cpu.cpp
      - ported/triangular/tour/4_by_index/triu_cuda.cu

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:
  - name: expanded-output
    kind: intended-change
    when: [expanded-output]
    legacy: [wrong-values, accepts]
    ported: [raises]
    reason: TH did not check for an output that overlaps itself, and wrote garbage.
  - name: batches
    kind: intended-change
    when: [batched]
    legacy: [refuses]
    ported: [returns]
    reason: TH took one matrix.
  - name: empty
    kind: intended-change
    when: [empty]
    legacy: [refuses]
    ported: [returns]
    reason: TH refused a matrix with no elements.
  - name: partial-overlap
    kind: legacy-bug
    devices: [cpu]
    when: [partial-overlap]
    legacy: [wrong-values]
    ported: [returns]
    reason: TH did not notice an output that overlaps the input. The port reads a copy.
  - name: diagonal-overflow
    kind: undefined
    devices: [cpu]
    when: [diagonal-overflows]
    legacy: [wrong-values]
    ported: [returns]
    reason: TH adds the row to the diagonal, which overflows near the end of int64.
  - name: builtin-permuted-out
    kind: builtin-bug
    devices: [cpu]
    forms: [out]
    when: [two-batch-dims, strided-output]
    builtin: [wrong-values, out-of-bounds, changes-input, crash]
    ported: [returns]
    reason: >-
      With two or more batch dims, ATen steps through out by one stride. That is wrong when they do
      not merge, and can write out of bounds.
  - name: builtin-expanded-output
    kind: builtin-bug
    when: [expanded-output]
    builtin: [wrong-values, accepts]
    ported: [raises]
    reason: ATen does not check for an output that overlaps itself.
  - name: builtin-partial-overlap
    kind: builtin-bug
    devices: [cpu]
    when: [partial-overlap]
    builtin: [wrong-values]
    ported: [returns]
    reason: ATen does not notice an output that overlaps the input.
  - name: partial-overlap-race
    kind: undefined
    devices: [cuda]
    when: [partial-overlap]
    legacy: [wrong-values]
    ported: [returns]
    intermittent: true
    reason: On a GPU the same overlap is a race between THC's threads.
  - name: builtin-partial-overlap-race
    kind: undefined
    devices: [cuda]
    when: [partial-overlap]
    builtin: [wrong-values]
    ported: [returns]
    intermittent: true
    reason: And between ATen's.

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
  - name: a few MiB
    shape: [2000, 1000]
    forms: [functional]
  - name: medium
    shape: [512, 512]
    forms: [functional]
  - name: tiny
    shape: [4, 4]
    forms: [functional, in-place]
    dtypes: [float32]
