format: 1

ops:
  fmod:
    schemas:
      - fmod.Tensor(Tensor self, Tensor other) -> Tensor
      - fmod_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)
      - fmod.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)
      - fmod.Scalar(Tensor self, Scalar other) -> Tensor
      - fmod_.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)
      - fmod.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64]
    dispatch: {cpu: ported, cuda: ported}
  remainder:
    schemas:
      - remainder.Tensor(Tensor self, Tensor other) -> Tensor
      - remainder_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)
      - remainder.Tensor_out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)
      - remainder.Scalar(Tensor self, Scalar other) -> Tensor
      - remainder_.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)
      - remainder.Scalar_out(Tensor self, Scalar other, *, Tensor(a!) out) -> Tensor(a!)
      - remainder.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
      - remainder.Scalar_Tensor_out(Scalar self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64]
    dispatch: {cpu: ported, cuda: ported}

# A GPU casts some mixes of dtypes to temporaries, which is slower than torch.
integration:
  fmod: {mixed_dtypes: false}
  remainder: {mixed_dtypes: false}

implementations:
  legacy:
    runtime: th
    sources: [legacy/modulo/*.c, legacy/modulo/*.cpp, legacy/modulo/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/modulo/*.cpp, ported/modulo/*.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:
  - name: promotion
    kind: intended-change
    when: [mixed-dtypes]
    legacy: [refuses]
    ported: [returns]
    reason: TH took one dtype for all tensors. ATen promotes.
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
  - name: strides-after-a-cast
    kind: intended-change
    devices: [cpu]
    forms: [functional]
    when: [mixed-dtypes, expanded-input]
    builtin: [other-strides]
    ported: [returns]
    reason: >-
      ATen's CPU cast fills in an expanded operand, which then has a say in the result's layout. The
      port keeps it expanded, as ATen does on CUDA.
  - name: cpu-scalar
    kind: intended-change
    devices: [cuda]
    when: [cpu-operand]
    legacy: [refuses]
    ported: [returns]
    reason: THC took no 0-dim CPU tensor as an operand.
  - name: scalar-promotion
    kind: intended-change
    when: [scalar-promotes]
    legacy: [wrong-dtype, refuses, accepts]
    ported: [returns, raises]
    reason: >-
      TH cast a scalar to the tensor's type, so an integer times 0.5 was 0 and a complex scalar was
      refused. ATen promotes, and raises in place.
  - name: wide-scalar
    kind: intended-change
    dtypes: [uint8, int8, int16, int32, int64]
    when: [extreme-scalar]
    legacy: [refuses]
    ported: [returns]
    reason: TH refused an operand that the integer type cannot hold. ATen lets it wrap.
  - name: zero-divisor
    kind: legacy-bug
    devices: [cpu]
    dtypes: [uint8, int8, int16, int32, int64]
    when: [invalid]
    legacy: [crash]
    ported: [raises]
    reason: TH dies of an integer divisor of zero. ATen raises.
  - name: divisor-truncates-to-zero
    kind: legacy-bug
    devices: [cpu]
    when: [scalar-promotes]
    legacy: [crash]
    ported: [returns, raises]
    reason: TH casts a divisor such as 0.5 to the tensor's integer type, and dies of the zero.
  - name: least-integer
    kind: legacy-bug
    devices: [cpu]
    dtypes: [int32, int64]
    when: [extreme-values]
    legacy: [crash]
    ported: [returns]
    reason: TH dies of the least integer modulo -1.
  - name: floor-of-a-quotient
    kind: legacy-bug
    ops: [remainder]
    dtypes: [float16, float32, float64]
    legacy: [wrong-values]
    ported: [returns]
    reason: >-
      TH computes a - b * floor(a / b). That rounds, fails for a large quotient, and is NaN for an
      infinite b.
  - name: number-dividend
    kind: intended-change
    ops: [remainder]
    when: [number-dividend]
    legacy: [refuses]
    ported: [returns]
    reason: TH had no remainder of a number by a tensor.
  - name: integers-through-float
    kind: legacy-bug
    ops: [fmod]
    devices: [cuda]
    dtypes: [int32, int64]
    when: [extreme-values, scalar-operand]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC takes an integer modulo a scalar in float32, which is wrong beyond 2^24.
  - name: half-scalar
    kind: legacy-bug
    devices: [cuda]
    dtypes: [float16]
    when: [extreme-scalar]
    legacy: [refuses]
    ported: [returns]
    reason: THC refuses a scalar beyond half's range.
  - name: quotient-overflows
    kind: builtin-bug
    devices: [cpu]
    dtypes: [bfloat16, float32, float64]
    when: [extreme-values]
    builtin: [wrong-values]
    ported: [returns]
    reason: ATen's vector fmod gives NaN where the quotient is beyond the dtype's range.
  - name: quotient-overflows-tiny-divisor
    kind: builtin-bug
    devices: [cpu]
    dtypes: [bfloat16, float32, float64]
    when: [tiny-values]
    builtin: [wrong-values]
    ported: [returns]
    reason: ATen's vector fmod gives NaN where the quotient is beyond the dtype's range.
  - name: zero-found-late
    kind: intended-change
    devices: [cpu]
    when: [invalid]
    builtin: [writes-then-refuses]
    ported: [raises]
    reason: >-
      ATen has written the elements before a zero divisor when it raises. The port looks first.
  - name: number-out-casts
    kind: intended-change
    ops: [remainder]
    forms: [out]
    when: [number-dividend, mixed-dtypes]
    builtin: [refuses]
    ported: [returns]
    reason: >-
      ATen's Scalar_Tensor_out wants out in the result's dtype. The port casts, as the other
      overloads do.
  - name: number-out-overlap
    kind: intended-change
    ops: [remainder]
    forms: [out]
    when: [number-dividend, partial-overlap]
    builtin: [accepts]
    ported: [raises]
    reason: >-
      ATen's Scalar_Tensor_out goes through a temporary. The port checks for overlap, as the other
      overloads do.

benchmarks:
  - name: contiguous
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out, functional, in-place]
  - name: row broadcast
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out]
    layouts: {other: row}
  - name: one transposed
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out]
    layouts: {other: transposed}
  - name: narrowed
    shape: {cpu: [4096, 4094], cuda: [8192, 8190]}
    forms: [out]
    layouts: {self: narrowed, other: narrowed}
  - name: scalar
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [functional]
    args: {other: 1.5}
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
