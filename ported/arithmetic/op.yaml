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

# A GPU casts some mixes of dtypes to temporaries, which is slower than torch. On a CPU, float32
# results under 16 MiB are no faster than torch's.
integration:
  add: {mixed_dtypes: contiguous, min_elements: {cpu: 4194304}}
  mul: {mixed_dtypes: contiguous, min_elements: {cpu: 4194304}}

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
  - name: boolean-alpha
    kind: intended-change
    ops: [add]
    when: [boolean-alpha]
    legacy: [accepts]
    ported: [raises]
    reason: TH took True as 1. ATen wants a bool result for a bool alpha.
  - name: half-overflow
    kind: legacy-bug
    ops: [add]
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
    legacy: [wrong-values, refuses]
    ported: [returns]
    reason: THC rounds a scalar to half, and refuses one beyond half's range.
  - name: half-tail-overflow
    kind: builtin-bug
    ops: [add]
    devices: [cpu]
    dtypes: [float16, bfloat16]
    when: [extreme-values]
    builtin: [wrong-values]
    ported: [returns]
    reason: The scalar tail of ATen's loop rounds alpha * other to half. Its vector body does not.
  - name: builtin-half-scalar
    kind: intended-change
    ops: [add]
    devices: [cpu]
    dtypes: [float16]
    when: [extreme-scalar]
    builtin: [refuses, wrong-values]
    ported: [returns]
    reason: >-
      ATen rounds scalars to half on CPU: it refuses a large alpha, and a large operand overflows.
      The port keeps them in float, as ATen does on CUDA.
  - name: half-scalar-in-place
    kind: builtin-bug
    ops: [mul]
    devices: [cpu]
    forms: [in-place]
    dtypes: [float16]
    when: [extreme-scalar]
    builtin: [wrong-values]
    ported: [returns]
    reason: Only in place, ATen rounds the scalar to half, so a large one overflows.
  - name: scalar-out-casts
    kind: intended-change
    ops: [add, mul]
    forms: [out]
    when: [scalar-operand, mixed-dtypes]
    builtin: [refuses]
    ported: [returns]
    reason: >-
      The Scalar_out overloads want out in the result's dtype. The port casts, as the torch
      functions do.
  - name: scalar-out-overlap
    kind: intended-change
    ops: [add, mul]
    forms: [out]
    when: [scalar-operand, partial-overlap]
    builtin: [accepts]
    ported: [raises]
    reason: >-
      The Scalar_out overloads go through a temporary. The port checks for overlap, as the torch
      functions do.
  - name: expression-overlap
    kind: intended-change
    ops: [muladd]
    forms: [out]
    when: [partial-overlap]
    builtin: [accepts]
    ported: [raises]
    reason: >-
      The expression's product is a temporary, so it cannot overlap out. The fused op has none.
  - name: expression-refuses-late
    kind: intended-change
    ops: [muladd]
    forms: [in-place]
    when: [scalar-promotes, invalid]
    builtin: [writes-then-refuses]
    ported: [raises]
    reason: The expression has multiplied in place by the time that add_ refuses c.
  - name: alpha-against-out
    kind: intended-change
    ops: [add]
    devices: [cuda]
    forms: [out]
    when: [mixed-dtypes, scalar-promotes, invalid]
    builtin: [accepts]
    ported: [raises]
    reason: >-
      On CUDA, ATen checks alpha against the dtype of out, then truncates it to the inputs' type.
      The port checks it against the type that it computes in.
  - name: boolean-alpha-against-out
    kind: intended-change
    ops: [add]
    devices: [cuda]
    forms: [out]
    when: [mixed-dtypes, boolean-alpha]
    builtin: [refuses]
    ported: [returns]
    reason: For the same reason ATen refuses a bool alpha for bool inputs when out is not bool.
  - name: complex-bfloat16
    kind: builtin-bug
    devices: [cpu]
    torch: [2.14]
    when: [widens-bfloat16]
    builtin: [refuses]
    ported: [returns]
    reason: >-
      This torch promotes bfloat16 and a complex scalar to a dtype for which it has no kernel.
      The port gives complex64, as earlier versions do.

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
  - name: times a mask
    ops: [mul]
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out]
    tensor_dtypes: {other: bool}
  - name: mixed dtypes
    ops: [add]
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out]
    dtypes: [float32]
    tensor_dtypes: {other: bfloat16}
  - name: channel bias
    ops: [add]
    shape: {cpu: [8, 96, 56, 56], cuda: [64, 96, 56, 56]}
    forms: [functional]
    shapes: {other: [96, 1, 1]}
  - name: NCHW with NHWC
    ops: [add]
    shape: {cpu: [8, 96, 56, 56], cuda: [64, 96, 56, 56]}
    forms: [functional]
    layouts: {other: channels-last}
  - name: rows of 20 and a bias
    ops: [add]
    shape: {cpu: [100000, 20], cuda: [1600000, 20]}
    forms: [functional]
    layouts: {other: row}
  - name: permuted heads
    ops: [add]
    shape: {cpu: [4, 16, 512, 64], cuda: [16, 16, 2048, 64]}
    forms: [functional]
    layouts: {other: heads}
  - name: a few MiB
    shape: [2000, 1000]
    forms: [functional]
  - name: a column and a row
    ops: [add]
    shape: [2000, 1000]
    forms: [functional]
    layouts: {self: column, other: row}
  - name: stepped
    ops: [add]
    shape: [2000, 1000]
    forms: [functional]
    layouts: {self: stepped}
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
