format: 1
dtypes: [float32]
benchmarks: [64 classes]

steps:
  - implementation: legacy
    title: THNN as it is
    why: >-
      A THNN layer is a pair: updateOutput, and updateGradInput for the backward pass. Most old
      extensions copy this shape. The caller sizes the results, makes every tensor contiguous, and
      carries totalWeight from the first function to the second. Images get a second pair of their
      own. On a GPU, one warp sums the whole batch.
    files:
      front end: legacy/loss/generic/ClassNLLCriterion.c
      cuda: legacy/loss/ClassNLLCriterion.cuh
    excerpts:
      cuda: [__global__ void kernelClassNLLOutput(]

  - implementation: nll_loss_tensor
    title: at::Tensor, and one loop for every rank
    why: >-
      Results are returned, and a pointer that may be NULL becomes an optional. A matrix is an image
      of one pixel, so the two layers become one. The sums are doubles now, and a mean over no target
      is NaN, as in ATen. This step is for the CPU alone.
    files:
      front end: ported/loss/tour/2_tensor/nll_loss.cpp
    wrong_turn:
      traits: [strided-input, expanded-input]
      why: >-
        THNN made the weights contiguous too, in a line that is easy to lose. A data pointer checks
        the dtype, but not the strides. Tests seldom show it, since weights are nearly always fresh.

  - implementation: nll_loss_accessors
    title: Accessors, for both devices and both directions
    why: >-
      An accessor carries its strides, so nothing has to be contiguous, and the input is no longer
      copied just to read one value in each row. One functor serves the CPU and the GPU. Run the other
      way it is updateGradInput, which the next step needs. ATen's sum takes the place of the one warp.
    files:
      front end: ported/loss/tour/3_accessors/nll_loss.cpp
      header: ported/loss/tour/3_accessors/criterion.h
      cpu: ported/loss/tour/3_accessors/criterion_cpu.cpp
      cuda: ported/loss/tour/3_accessors/criterion_cuda.cu

  - implementation: nll_loss_autograd
    title: The backward pass, as an autograd Function
    why: >-
      What a Python Function did for the old pair moves into C++. It saves the targets, the weights
      and their total, but of the input only the shape. From here on the gradients are checked too.
      This step also drops this project's helpers: it uses only torch's headers, and registers itself.
    standalone: true
    differentiable: true
    files:
      front end: ported/loss/tour/4_autograd/nll_loss.cpp

  - implementation: ported
    title: Tuned
    why: >-
      This is the shipped port. Forward picks, weights and sums in one pass, and fetches the scores
      ahead. Backward is an op of its own, so it has a derivative too. It clears the gradient in tiles,
      and fills each while it is in the cache. It adds the half types and fake kernels.
    differentiable: true
    files:
      front end: ported/loss/loss.cpp
      header: ported/loss/loss.h
      cpu: ported/loss/loss_cpu.cpp
      cuda: ported/loss/loss.cu
    excerpts:
      front end: [Tensor input_gradient(, ATENPORT_LIBRARY(]
      header: [struct LossBackward]
      cpu: [Totals total_run(]
      cuda: [__global__ void __launch_bounds__(kThreads) write_tile(]
