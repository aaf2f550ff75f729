format: 1

# These are the schemas of ATen's nll_loss_forward and nll_loss_backward, for inputs of any rank.
ops:
  nll_loss:
    schemas:
      - nll_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, int ignore_index=-100) -> (Tensor output, Tensor total_weight)
    dtypes: [float16, bfloat16, float32, float64]
    dispatch: {cpu: ported, cuda: ported}
  nll_loss_backward:
    schemas:
      - nll_loss_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, int reduction, int ignore_index, Tensor total_weight) -> Tensor
    dtypes: [float16, bfloat16, float32, float64]
    dispatch: {cpu: ported, cuda: ported}

integration:
  nll_loss: {builtin: {nll_loss_forward: [1, 2], nll_loss2d_forward: [4]}}
  nll_loss_backward: {builtin: {nll_loss_backward: [1, 2], nll_loss2d_backward: [4]}}

implementations:
  legacy:
    runtime: th
    sources: [legacy/loss/*.c, legacy/loss/*.cpp, legacy/loss/*.cu]
    dtypes:
      cpu: [float32, float64]
      cuda: [float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/loss/*.cpp, ported/loss/*.cu]
  # The steps of `atenport tour`, which nothing else builds.
  nll_loss_tensor:
    runtime: aten
    sources: [ported/loss/tour/2_tensor/nll_loss.cpp]
  nll_loss_accessors:
    runtime: aten
    sources:
      - ported/loss/tour/3_accessors/nll_loss.cpp
      - ported/loss/tour/3_accessors/criterion_cpu.cpp
      - ported/loss/tour/3_accessors/criterion_cuda.cu
  nll_loss_autograd:
    runtime: aten
    sources:
      - ported/loss/tour/4_autograd/nll_loss.cpp
      - ported/loss/tour/3_accessors/criterion_cpu.cpp
      - ported/loss/tour/3_accessors/criterion_cuda.cu

differences:
  - name: negative-total-weight
    kind: legacy-bug
    ops: [nll_loss_backward]
    when: [below-zero-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: THNN gave no gradient at all unless the total weight was positive.
  - name: zero-total-weight
    kind: legacy-bug
    ops: [nll_loss_backward]
    when: [zero-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: The same, where it is 0.
  - name: mean-of-nothing
    kind: intended-change
    ops: [nll_loss]
    when: [empty]
    legacy: [wrong-values]
    ported: [returns]
    reason: With no weight to divide by, THNN's mean was 0. ATen's is NaN.

benchmarks:
  - &forward
    name: 64 classes
    ops: [nll_loss]
    example: scores
    shape: {cpu: [262144, 64], cuda: [1048576, 64]}
    forms: [functional]
  - {<<: *forward, name: "64 classes, unreduced", args: {reduction: 0}}
  - <<: *forward
    name: images, weighted
    shape: &images {cpu: [12, 21, 255, 257], cuda: [48, 21, 255, 257]}
    args: {weighted: true}
  - {<<: *forward, name: a few MiB, shape: [100000, 20]}
  - {<<: *forward, name: tiny, shape: [4, 4], dtypes: [float32]}
  - &backward {<<: *forward, ops: [nll_loss_backward], example: gradients}
  - {<<: *backward, name: "images, weighted", shape: *images, args: {weighted: true}}
  - {<<: *backward, name: 50257 classes, shape: {cpu: [333, 50257], cuda: [1335, 50257]}}
  - {<<: *backward, name: "3 classes, unreduced", shape: {cpu: [5592405, 3], cuda: [22369621, 3]}, args: {reduction: 0}}
  - {<<: *backward, name: a few MiB, shape: [2000, 1000]}
  - {<<: *backward, name: tiny, shape: [4, 4], dtypes: [float32]}

# The first has over 2^32 elements, and the second over 2^31. float16 cannot count their targets.
huge:
  - {<<: *forward, name: rows, shape: &rows [262147, 16385], dtypes: [bfloat16]}
  - {<<: *forward, name: images, shape: &wide [3, 1025, 700001], args: {reduction: 0}}
  - {<<: *backward, name: rows, shape: *rows, args: {unread: true}, dtypes: [bfloat16]}
  - {<<: *backward, name: images, shape: *wide, args: {reduction: 0, unread: true}}
