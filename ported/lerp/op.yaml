format: 1

ops:
  lerp:
    schemas:
      - lerp.Scalar(Tensor self, Tensor end, Scalar weight) -> Tensor
      - lerp_.Scalar(Tensor(a!) self, Tensor end, Scalar weight) -> Tensor(a!)
      - lerp.Scalar_out(Tensor self, Tensor end, Scalar weight, *, Tensor(a!) out) -> Tensor(a!)
      - lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor
      - lerp_.Tensor(Tensor(a!) self, Tensor end, Tensor weight) -> Tensor(a!)
      - lerp.Tensor_out(Tensor self, Tensor end, Tensor weight, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

# A GPU casts some mixes of dtypes to temporaries, which is slower than torch. On a CPU, float32
# results under 16 MiB are no faster than torch's.
integration:
  lerp: {mixed_dtypes: false, min_elements: {cpu: 4194304}}

implementations:
  legacy:
    runtime: th
    sources: [legacy/lerp/*.c, legacy/lerp/*.cpp, legacy/lerp/*.cu]
    dtypes:
      cpu: [float32, float64]
      cuda: [float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/lerp/*.cpp, ported/lerp/*.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:
  - name: result-strides
    kind: intended-change
    forms: [functional]
    when: [strided-input]
    legacy: [other-strides]
    ported: [returns]
    reason: TH's results were contiguous. ATen's follow the inputs.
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
    reason: TH did not check for an output that overlaps an input in part.
  - name: cpu-scalar
    kind: intended-change
    devices: [cuda]
    when: [cpu-operand]
    legacy: [refuses]
    ported: [returns]
    reason: THC took no 0-dim CPU tensor as an operand.
  - name: tensor-weight
    kind: intended-change
    when: [tensor-weight]
    legacy: [refuses]
    ported: [returns]
    reason: TH's weight was always a number.
  - name: promotion
    kind: intended-change
    forms: [out]
    when: [mixed-dtypes]
    legacy: [refuses]
    ported: [returns]
    reason: TH took one dtype for all tensors. ATen casts to out.
  - name: misses-the-end
    kind: legacy-bug
    when: [weight-one]
    legacy: [wrong-values]
    ported: [returns]
    reason: >-
      TH computes self + weight * (end - self), which is not end at a weight of 1: lerp(1e8, 1, 1.0)
      was 0.
  - name: half-overflow
    kind: legacy-bug
    devices: [cuda]
    dtypes: [float16]
    when: [extreme-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC rounds to half after every operation, so an intermediate can overflow.
  - name: half-scalar
    kind: legacy-bug
    devices: [cuda]
    dtypes: [float16]
    when: [extreme-scalar]
    legacy: [refuses]
    ported: [returns]
    reason: THC refuses a scalar beyond half's range.
  - name: builtin-cpu-scalar
    kind: builtin-bug
    devices: [cuda]
    when: [cpu-operand]
    builtin: [refuses]
    ported: [returns]
    reason: ATen lets a 0-dim CPU self or end past its checks, and then fails an internal assert.
  - name: complex32
    kind: intended-change
    devices: [cuda]
    when: [complex32]
    builtin: [accepts]
    ported: [raises]
    reason: ATen has a complex32 kernel on CUDA only. The port is the same on both devices.
  - name: complex-bfloat16
    kind: builtin-bug
    devices: [cpu]
    torch: [2.14]
    when: [widens-bfloat16]
    builtin: [refuses]
    ported: [returns]
    reason: >-
      This torch promotes bfloat16 and a complex 0-dim weight to a dtype for which it has no kernel.
      The port gives complex64, as earlier versions do.

benchmarks:
  - name: contiguous
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out, functional, in-place]
  - name: row broadcast
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out]
    layouts: {end: row}
  - name: one transposed
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out]
    layouts: {end: transposed}
  - name: narrowed
    shape: {cpu: [4096, 4094], cuda: [8192, 8190]}
    forms: [out]
    layouts: {self: narrowed, end: narrowed}
  - name: tensor weight
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    overload: Tensor
    forms: [functional]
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
