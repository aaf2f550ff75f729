format: 1

ops:
  cross:
    schemas:
      - cross(Tensor self, Tensor other, int? dim=None) -> Tensor
      - cross.out(Tensor self, Tensor other, int? dim=None, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

# torch.cross is a composite of it.
integration:
  cross: {builtin: linalg_cross}

implementations:
  legacy:
    runtime: th
    sources: [legacy/cross/*.c, legacy/cross/*.cpp, legacy/cross/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/cross/*.cpp, ported/cross/*.cu]
  # The steps of `atenport tour`, which nothing else builds.
  cross_iterator:
    runtime: aten
    sources: [ported/cross/tour/2_iterator/cross.cpp]
  cross_narrow_index:
    runtime: aten
    sources:
      - ported/cross/tour/3_narrow_index/cross.cpp
      - ported/cross/tour/3_narrow_index/cross_cpu.cpp
      - ported/cross/tour/3_narrow_index/cross_cuda.cu
  cross_offsets:
    runtime: aten
    sources:
      - ported/cross/tour/4_offsets/cross.cpp
      - ported/cross/tour/3_narrow_index/cross_cpu.cpp
      - ported/cross/tour/3_narrow_index/cross_cuda.cu
  cross_behaviour:
    runtime: aten
    sources:
      - ported/cross/tour/5_behaviour/cross.cpp
      - ported/cross/tour/3_narrow_index/cross_cpu.cpp
      - ported/cross/tour/3_narrow_index/cross_cuda.cu

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:
  - name: expanded-output
    kind: intended-change
    when: [expanded-output]
    legacy: [wrong-values, accepts]
    ported: [raises]
    reason: TH did not check for an output that overlaps itself, and wrote garbage.
  - name: broadcasting
    kind: intended-change
    when: [broadcast]
    legacy: [refuses]
    ported: [returns]
    reason: TH needed equal shapes.
  - name: negative-dim
    kind: intended-change
    when: [negative-dim]
    legacy: [wrong-values, accepts]
    ported: [returns, raises]
    reason: To TH any negative dim meant the first dim of size 3. ATen counts from the end.
  - name: out-is-an-input
    kind: intended-change
    when: [aliased]
    legacy: [wrong-values, accepts]
    ported: [returns, raises]
    reason: >-
      TH overwrote components that it had yet to read. The port raises where ATen's check sees the
      overlap, and else reads a copy.
  - name: strided-out-is-an-input
    kind: builtin-bug
    devices: [cpu]
    when: [aliased, strided-output]
    builtin: [wrong-values]
    ported: [returns]
    reason: >-
      ATen's overlap check gives up on views with gaps, and its CPU kernel then fails as TH's did.
  - name: half-close-values
    kind: legacy-bug
    devices: [cuda]
    dtypes: [float16]
    when: [close-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC rounds each product to half, where it overflows.
  - name: builtin-half-close-values
    kind: builtin-bug
    dtypes: [float16]
    when: [close-values]
    builtin: [wrong-values]
    ported: [returns]
    reason: ATen rounds each product to half, so the cross of [300, 300, 300] with itself is NaN.
  - name: half-extreme-values
    kind: legacy-bug
    devices: [cuda]
    dtypes: [float16]
    when: [extreme-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC rounds each product to half, where it overflows.
  - name: builtin-half-extreme-values
    kind: builtin-bug
    dtypes: [float16, bfloat16]
    when: [extreme-values]
    builtin: [wrong-values]
    ported: [returns]
    reason: ATen rounds each product to half, so the cross of [300, 300, 300] with itself is NaN.

benchmarks:
  - name: N x 3
    shape: {cpu: [4194304, 3], cuda: [16777216, 3]}
    forms: [out, functional]
    args: {dim: 1}
  - name: 3 x N
    shape: {cpu: [3, 4194304], cuda: [3, 16777216]}
    args: {dim: 0}
  - name: N x 3, odd
    shape: {cpu: [4000037, 3], cuda: [16000057, 3]}
    forms: [out]
    args: {dim: 1}
  - name: batched, odd
    shape: {cpu: [64, 3, 65539], cuda: [256, 3, 65539]}
    forms: [out]
    args: {dim: 1}
  - name: a few MiB
    shape: [666667, 3]
    forms: [functional]
    args: {dim: 1}
  - name: medium
    shape: [65536, 3]
    forms: [functional]
    args: {dim: 1}
  - name: tiny
    shape: [4, 3]
    forms: [functional]
    dtypes: [float32]
    args: {dim: 1}
