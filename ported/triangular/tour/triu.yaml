format: 1
dtypes: [float32, uint8]
benchmarks: [contiguous, transposed]

steps:
  - implementation: legacy
    title: TH as it is
    why: >-
      triu keeps a matrix's upper triangle and zeroes the rest. On the CPU, TH has two plain loops for
      each row. THC had only pointwise applies, whose functor gets pointers and no index, so it works
      out the row and the column from an address.
    files:
      front end: legacy/triangular/generic/THTensorTriangular.c
      cuda: legacy/triangular/THCTensorTriangular.cu

  - implementation: triu_tensor
    title: at::Tensor, AT_DISPATCH and parallel_for
    why: >-
      The same loops, for the CPU alone. AT_DISPATCH replaces the generic file, an accessor does the
      stride arithmetic, and parallel_for shares the rows among threads. TH's behaviour stays, down to
      the overflow of r + diagonal.
    files:
      front end: ported/triangular/tour/2_tensor/triu.cpp
    keeps: [batches, empty, expanded-output, partial-overlap, diagonal-overflow]

  - implementation: triu_by_address
    title: As a pointwise op
    why: >-
      TensorIterator would bring every layout, and later a GPU, for little work. But it reorders and
      merges dims, so its loop cannot tell which element it has. This step borrows THC's way round that:
      divide the element's offset by the strides. Comparing column - row with the diagonal also ends
      the overflow.
    files:
      front end: ported/triangular/tour/3_by_address/triu.cpp
    keeps: &th [batches, empty, expanded-output, partial-overlap, partial-overlap-race]
    wrong_turn:
      traits: [expanded-input]
      why: >-
        The mask comes from the input's address, and with a zero stride many elements share one. THC did
        this until January 2018: triu of a single 1, expanded to a matrix, was all ones.

  - implementation: triu_by_index
    title: By index, on both devices
    why: >-
      The mask depends on an element's place in the matrix, so take it from the index, and leave
      TensorIterator out. The CPU goes back to rows. A GPU thread divides its own number into a row and
      a column. The kernels take a stack of matrices, and the front end now knows no device.
    files:
      front end: ported/triangular/tour/4_by_index/triu.cpp
      header: ported/triangular/tour/4_by_index/kernel.h
      cpu: ported/triangular/tour/4_by_index/triu_cpu.cpp
      cuda: ported/triangular/tour/4_by_index/triu_cuda.cu
    keeps: *th

  - implementation: triu_behaviour
    title: The deliberate changes of behaviour
    why: >-
      Each change is declared in op.yaml, and the kernels are untouched. Batches of matrices work, and
      so do empty ones. An output that overlaps itself is refused. One that overlaps the input reads a
      copy.
      This step also drops this project's helpers: it uses only torch's headers, and registers itself.
    standalone: true
    files:
      front end: ported/triangular/tour/5_behaviour/triu.cpp

  - implementation: ported
    title: Tuned
    why: >-
      This is the shipped port, which serves tril too. An element's distance from the diagonal rides in
      the layout as a third operand, so dims can be sorted, merged and tiled after all. Elements are
      only moved or zeroed, so the kernels work on bytes and take every dtype. What is zeroed is never
      read. It adds the derivative.
    files:
      front end: ported/triangular/triangular.cpp
      header: ported/triangular/triangular.h
      cpu: ported/triangular/triangular_cpu.cpp
      cuda: ported/triangular/triangular.cu
    excerpts:
      front end: [Layout layout_of(, Gradients gradients(]
      cpu: [void mask_tile(]
      cuda: [__device__ __forceinline__ uint32_t kept_lanes(, void launch_triangle(]
