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

# A GPU casts some mixes of dtypes to temporaries, which is slower than torch. On a CPU, float32
# results under 16 MiB are no faster than torch's.
integration:
  addcdiv: {mixed_dtypes: contiguous, min_elements: {cpu: 4194304}}
  addcmul: {mixed_dtypes: contiguous, min_elements: {cpu: 4194304}}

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
  # The steps of `atenport tour`, which nothing else builds.
  addcdiv_tensor:
    runtime: aten
    sources: [ported/addc/tour/2_tensor/addcdiv.cpp]
  addcdiv_iterator:
    runtime: aten
    sources:
      - ported/addc/tour/3_iterator/addcdiv.cpp
      - ported/addc/tour/3_iterator/addcdiv_cpu.cpp
  addcdiv_vectorized:
    runtime: aten
    sources:
      - ported/addc/tour/3_iterator/addcdiv.cpp
      - ported/addc/tour/4_vectorized/addcdiv_cpu.cpp
  addcdiv_gpu_kernel:
    runtime: aten
    sources:
      - ported/addc/tour/3_iterator/addcdiv.cpp
      - ported/addc/tour/4_vectorized/addcdiv_cpu.cpp
      - ported/addc/tour/5_gpu_kernel/addcdiv_cuda.cu
  addcdiv_behaviour:
    runtime: aten
    sources:
      - ported/addc/tour/6_behaviour/addcdiv.cpp
      - ported/addc/tour/4_vectorized/addcdiv_cpu.cpp
      - ported/addc/tour/5_gpu_kernel/addcdiv_cuda.cu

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
    ops: [addcmul]
    devices: [cuda]
    when: [cpu-operand]
    legacy: [refuses]
    ported: [returns]
    reason: THC took no 0-dim CPU tensor as an operand.
  - name: integer-division
    kind: intended-change
    ops: [addcdiv]
    dtypes: [uint8, int8, int16, int32, int64]
    legacy: [accepts, crash]
    ported: [raises]
    reason: TH truncated, and died on a zero divisor. ATen refuses to divide integers here.
  - name: out-is-tensor1
    kind: legacy-bug
    forms: [out]
    when: [writes-tensor1]
    unless: [partial-overlap]
    legacy: [wrong-values]
    ported: [returns]
    reason: TH first copies self to out, which overwrites the operand.
  - name: out-is-tensor2
    kind: legacy-bug
    forms: [out]
    when: [writes-tensor2]
    unless: [partial-overlap]
    legacy: [wrong-values]
    ported: [returns]
    reason: The same copy overwrites tensor2.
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
    legacy: [wrong-values, refuses]
    ported: [returns]
    reason: THC rounds a scalar to half, and refuses one beyond half's range.
  - name: half-underflow
    kind: legacy-bug
    ops: [addcdiv]
    devices: [cuda]
    dtypes: [float16]
    when: [tiny-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC's half intermediates also overflow or underflow among tiny values.
  - name: half-product-overflow
    kind: legacy-bug
    ops: [addcmul]
    devices: [cuda]
    dtypes: [float16]
    when: [close-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC rounds 300 * 300 to half, where it overflows, before value scales it down.
  - name: wide-value
    kind: intended-change
    ops: [addcmul]
    devices: [cuda]
    dtypes: [uint8, int8, int16, int32]
    when: [invalid, extreme-scalar]
    builtin: [accepts]
    ported: [raises]
    reason: ATen refuses a value that the integer type cannot hold on CPU only. The port always does.
  - name: complex32
    kind: intended-change
    ops: [addcmul]
    devices: [cuda]
    when: [complex32]
    builtin: [refuses]
    ported: [returns]
    reason: ATen has a complex32 kernel on CPU only. The port takes that dtype on both devices.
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
  - name: mixed dtypes
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out]
    dtypes: [float32]
    tensor_dtypes: {tensor1: bfloat16, tensor2: float16}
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
