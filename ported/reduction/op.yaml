format: 1

ops:
  renorm:
    schemas:
      - renorm(Tensor self, Scalar p, int dim, Scalar maxnorm) -> Tensor
      - renorm_(Tensor(a!) self, Scalar p, int dim, Scalar maxnorm) -> Tensor(a!)
      - renorm.out(Tensor self, Scalar p, int dim, Scalar maxnorm, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  trace:
    schemas:
      - trace(Tensor self) -> Tensor
      - trace.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

# The port of trace is no faster than torch's kernel, nor is renorm's on a CPU for small tensors.
integration:
  renorm: {min_elements: {cpu: 524288}}
  trace: {devices: []}

implementations:
  legacy:
    runtime: th
    sources: [legacy/reduction/*.c, legacy/reduction/*.cpp, legacy/reduction/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/reduction/*.cpp, ported/reduction/*.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:
  - name: expanded-output
    kind: intended-change
    ops: [renorm]
    when: [expanded-output]
    legacy: [wrong-values, accepts]
    ported: [raises]
    reason: TH did not check for an output that overlaps itself, and wrote garbage.
  - name: partial-overlap
    kind: intended-change
    ops: [renorm]
    when: [partial-overlap]
    legacy: [wrong-values, accepts]
    ported: [raises]
    reason: TH did not check for an output that overlaps the input.
  - name: negative-maxnorm
    kind: intended-change
    ops: [renorm]
    when: [negative-maxnorm]
    legacy: [accepts]
    ported: [raises]
    reason: TH took a negative limit, and flipped the sign of every slice.
  - name: empty-slices
    kind: intended-change
    ops: [renorm]
    when: [empty, infinite-p]
    legacy: [accepts]
    ported: [raises]
    reason: To ATen an empty slice has no largest element.
  - name: nan-in-maximum
    kind: legacy-bug
    ops: [renorm]
    when: [infinite-p, special-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: TH's maximum forgets a NaN at the next element, and with it all that came before.
  - name: number-beyond-half
    kind: intended-change
    ops: [renorm]
    devices: [cuda]
    dtypes: [float16]
    when: [number-beyond-half]
    legacy: [refuses]
    ported: [returns]
    reason: THC took p and maxnorm in the tensor's own type.
  - name: builtin-half-factor
    kind: builtin-bug
    ops: [renorm]
    dtypes: [float16]
    when: [extreme-values]
    builtin: [wrong-values]
    ported: [returns]
    reason: ATen rounds each slice's factor to half, where one under 6e-5 loses digits.
  - name: builtin-half-factor-of-tiny-limit
    kind: builtin-bug
    ops: [renorm]
    dtypes: [float16]
    when: [tiny-maxnorm]
    builtin: [wrong-values]
    ported: [returns]
    reason: The same, where it is maxnorm that makes the factor small.
  - name: narrow-integers
    kind: intended-change
    ops: [trace]
    when: [narrow-integer]
    legacy: [wrong-dtype, refuses, accepts]
    ported: [returns, raises]
    reason: TH's trace kept the input's dtype, and took only such an out. ATen's is int64.
  - name: empty
    kind: intended-change
    ops: [trace]
    when: [empty]
    legacy: [refuses]
    ported: [returns]
    reason: TH refused a matrix with no elements.
  - name: builtin-bool
    kind: builtin-bug
    ops: [trace]
    devices: [cpu]
    when: [bool-input]
    builtin: [refuses]
    ported: [returns]
    reason: ATen counts a bool diagonal on CUDA, but has no CPU kernel for it.
  - name: builtin-half-trace
    kind: builtin-bug
    ops: [trace]
    devices: [cpu]
    torch: [2.11]
    dtypes: [float16, bfloat16]
    builtin: [refuses]
    ported: [returns]
    reason: This torch has no CPU kernel for the half types.

benchmarks:
  - name: rows
    ops: [renorm]
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out, functional, in-place]
    args: {p: 2, dim: 0, maxnorm: 1}
  - name: rows, odd
    ops: [renorm]
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    forms: [out]
    args: {p: 2, dim: 0, maxnorm: 1}
  - name: rows, p = 1
    ops: [renorm]
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out]
    args: {p: 1, dim: 0, maxnorm: 1}
  - name: rows of 64
    ops: [renorm]
    shape: {cpu: [262144, 64], cuda: [1048576, 64]}
    forms: [out]
    args: {p: 2, dim: 0, maxnorm: 1}
  - name: 16 long rows
    ops: [renorm]
    shape: {cpu: [16, 1048576], cuda: [16, 4194304]}
    forms: [out]
    args: {p: 2, dim: 0, maxnorm: 1}
  - name: columns
    ops: [renorm]
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out]
    args: {p: 2, dim: 1, maxnorm: 1}
  - name: middle dim
    ops: [renorm]
    shape: {cpu: [64, 512, 512], cuda: [64, 1024, 1024]}
    forms: [out]
    args: {p: 2, dim: 1, maxnorm: 1}
  - name: a few MiB
    ops: [renorm]
    shape: [2000, 1000]
    forms: [functional]
    args: {p: 2, dim: 0, maxnorm: 1}
  - name: medium
    ops: [renorm]
    shape: [512, 512]
    forms: [functional]
    args: {p: 2, dim: 0, maxnorm: 1}
  - name: tiny
    ops: [renorm]
    shape: [4, 4]
    forms: [functional]
    dtypes: [float32]
    args: {p: 2, dim: 0, maxnorm: 1}
  - name: 2000 x 2000
    ops: [trace]
    shape: [2000, 2000]
    forms: [functional]
  - name: 4 x 4
    ops: [trace]
    shape: [4, 4]
    forms: [functional]
    dtypes: [float32]
