format: 1
dtypes: [float32, int8]
benchmarks: [N x 3, 3 x N]

steps:
  - implementation: legacy
    title: TH as it is
    why: >-
      cross works on triples along one dim, so it is no pointwise op. TH walks the 1-D slices with
      DIM_APPLY3, on one thread. THC narrows each tensor to its first component and runs a pointwise
      apply, whose functor reaches the other two by stride.
    files:
      front end: legacy/cross/generic/THTensorCross.c
      cuda: legacy/cross/generic/THCTensorCross.cu

  - implementation: cross_iterator
    title: TensorIterator over the other dims
    why: >-
      declare_static_shape squashes the dim of size 3, so that the iterator visits each triple once, at
      its first component. That is DIM_APPLY's job, with the dims sorted, merged and shared among
      threads. This step is for the CPU alone, and keeps TH's behaviour.
    files:
      front end: ported/cross/tour/2_iterator/cross.cpp
    keeps: &th [broadcasting, negative-dim, expanded-output, out-is-an-input]

  - implementation: cross_narrow_index
    title: One function for both devices, with 32-bit indices
    why: >-
      A GPU thread knows only its number, and finds its triple by dividing. 64-bit division is slow
      there, so the index type is a template parameter, and the front end picks 32 bits for a tensor
      that is small enough. The CPU runs the same function. It pays for those divisions, but shows a
      fault in them with no GPU at hand.
    files:
      front end: ported/cross/tour/3_narrow_index/cross.cpp
      header: ported/cross/tour/3_narrow_index/triple.h
      cpu: ported/cross/tour/3_narrow_index/cross_cpu.cpp
      cuda: ported/cross/tour/3_narrow_index/cross_cuda.cu
    keeps: *th
    wrong_turn:
      traits: [wide-offsets]
      why: >-
        It checks the element count against 2^31, but the offsets are what overflows. A view of a few
        elements can have strides that take it further. The point came up in the review of PyTorch's
        own port of cross.

  - implementation: cross_offsets
    title: Check the offsets
    why: >-
      canUse32BitIndexMath looks at a tensor's last offset as well as its count, as THC's apply always
      did. Every operand has to pass. The checker tries this cheaply: the memory between the few
      elements is never touched.
    files:
      front end: ported/cross/tour/4_offsets/cross.cpp
    keeps: *th

  - implementation: cross_behaviour
    title: The deliberate changes of behaviour
    why: >-
      Each change is declared in op.yaml, and the kernels are untouched. The other dims broadcast. A
      negative dim counts from the end, where to TH it meant the first of size 3. An output that
      overlaps itself or an input is refused. ATen's overlap check gives up on views with gaps, so for
      those the input is copied.
      This step also drops this project's helpers: it uses only torch's headers, and registers itself.
    standalone: true
    files:
      front end: ported/cross/tour/5_behaviour/cross.cpp

  - implementation: ported
    title: Tuned
    why: >-
      This is the shipped port. The iterator is back to merge the dims, and hands the kernels a plain
      Layout. On the CPU, cross is a vectorised op from six components to three, and dense x, y, z
      triples are lined up by shifted loads. On a GPU they are regrouped in shared memory. It adds half
      and complex types, and derivatives.
    files:
      front end: ported/cross/cross.cpp
      header: ported/cross/cross.h
      cpu: ported/cross/cross_cpu.cpp
      cuda: ported/cross/cross.cu
    excerpts:
      front end: [Tensor cross(]
      cpu: [void cross_components(, void cross(]
      cuda: [void cross(]
