format: 1

ops:
  cumsum:
    schemas:
      - cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
      - cumsum_(Tensor(a!) self, int dim, *, ScalarType? dtype=None) -> Tensor(a!)
      - cumsum.out(Tensor self, int dim, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  cumprod:
    schemas:
      - cumprod(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
      - cumprod_(Tensor(a!) self, int dim, *, ScalarType? dtype=None) -> Tensor(a!)
      - cumprod.out(Tensor self, int dim, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

implementations:
  legacy:
    runtime: th
    sources: [legacy/cumulative/*.c, legacy/cumulative/*.cpp, legacy/cumulative/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/cumulative/*.cpp, ported/cumulative/*.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:
  - name: expanded-output
    kind: intended-change
    when: [expanded-output]
    legacy: [wrong-values, accepts]
    ported: [raises]
    reason: TH did not check for an output that overlaps itself, and wrote garbage.
  - name: partial-overlap
    kind: intended-change
    when: [partial-overlap]
    legacy: [wrong-values, accepts]
    ported: [raises]
    reason: TH did not check for an output that overlaps the input.
  - name: newer-dtype
    kind: intended-change
    when: [dtype-argument, result-unknown-to-th]
    legacy: [refuses]
    ported: [returns]
    reason: TH had no bool, bfloat16 or complex tensors to convert to.
  - name: half-dtype
    kind: intended-change
    devices: [cpu]
    when: [dtype-argument, half-result]
    legacy: [refuses]
    ported: [returns]
    reason: TH had no half arithmetic on the CPU.
  - name: half-accumulator
    kind: legacy-bug
    devices: [cuda]
    when: [half-result]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC rounds the running value to half at every step.
  - name: builtin-half-accumulator
    kind: builtin-bug
    devices: [cuda]
    when: [half-result]
    builtin: [wrong-values]
    ported: [returns]
    reason: So does ATen's CUDA kernel, though its CPU kernel keeps it in float32.
  - name: run-overflows
    kind: legacy-bug
    devices: [cuda]
    when: [extreme-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC combines runs of neighbours first. One can overflow where the running value does not.
  - name: builtin-run-overflows
    kind: builtin-bug
    devices: [cuda]
    when: [extreme-values]
    builtin: [wrong-values]
    ported: [returns]
    reason: So does ATen's CUDA kernel.
  - name: run-underflows
    kind: legacy-bug
    ops: [cumprod]
    devices: [cuda]
    when: [tiny-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: In THC one run can underflow and the next overflow, and their product is NaN.
  - name: builtin-run-underflows
    kind: builtin-bug
    ops: [cumprod]
    devices: [cuda]
    when: [tiny-values]
    builtin: [wrong-values]
    ported: [returns]
    reason: So it is in ATen's CUDA kernel.
  - name: builtin-partial-overlap
    kind: builtin-bug
    devices: [cuda]
    when: [partial-overlap]
    builtin: [wrong-values, accepts]
    ported: [raises]
    reason: ATen refuses an output that overlaps the input on the CPU, but does not check on CUDA.

benchmarks:
  - name: last dim
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out, functional, in-place]
    args: {dim: 1}
  - name: first dim
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    args: {dim: 0}
  - name: 16 long rows
    shape: {cpu: [16, 1048576], cuda: [16, 4194304]}
    forms: [out]
    args: {dim: 1}
  - name: middle dim
    ops: [cumsum]
    shape: {cpu: [64, 512, 512], cuda: [64, 1024, 1024]}
    forms: [out]
    args: {dim: 1}
  - name: last dim, odd
    ops: [cumsum]
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    forms: [out]
    args: {dim: 1}
  - name: first dim, odd
    ops: [cumsum]
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    forms: [out]
    args: {dim: 0}
  - name: rows of 16
    ops: [cumsum]
    shape: {cpu: [1048576, 16], cuda: [4194304, 16]}
    forms: [out]
    args: {dim: 1}
  - name: columns of 16
    ops: [cumsum]
    shape: {cpu: [16, 1048576], cuda: [16, 4194304]}
    forms: [out]
    args: {dim: 0}
  - name: transposed
    ops: [cumsum]
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out]
    layouts: {self: transposed}
    args: {dim: 1}
  - name: one long row
    ops: [cumsum]
    shape: {cpu: [16777216], cuda: [67108864]}
    forms: [out]
    args: {dim: 0}
  # A longer product of these values overflows, at a place that rounding decides.
  - name: one long row
    ops: [cumprod]
    shape: [16777216]
    forms: [out]
    args: {dim: 0}
  - name: vocabulary
    ops: [cumsum]
    shape: {cpu: [4, 128256], cuda: [64, 128256]}
    forms: [functional]
    args: {dim: 1}
  - name: a few MiB
    shape: [2000, 1000]
    forms: [functional]
    args: {dim: 1}
  - name: medium
    shape: [512, 512]
    forms: [functional]
    args: {dim: 1}
  - name: tiny
    shape: [4, 4]
    forms: [functional]
    dtypes: [float32]
    args: {dim: 1}
