format: 1
dtypes: [float32, int64]
benchmarks: [contiguous, one transposed]

steps:
  - implementation: legacy
    title: TH as it is
    why: >-
      addcdiv computes self + value * tensor1 / tensor2. TH wrote it once with `real` for the element
      type, and included the file once for each type. It makes two passes: copy self to the result,
      then add to that. Broadcasting and type checks lived in a generated wrapper above. THC does the
      same with a functor.
    files:
      front end: legacy/addc/generic/THTensorAddc.c
      cuda: legacy/addc/generic/THCTensorAddc.cu

  - implementation: addcdiv_tensor
    title: at::Tensor and AT_DISPATCH
    why: >-
      The first move is a literal one, for the CPU alone. at::Tensor carries its dtype and counts its
      own references, so one function replaces seven, and AT_DISPATCH picks `scalar_t` at run time.
      What the wrapper checked is now checked here. The two passes stay, and so does TH's behaviour.
      To compile quickly, these steps take only float32, float64 and int64.
    files:
      front end: ported/addc/tour/2_tensor/addcdiv.cpp
    keeps: &th [promotion, result-strides, expanded-output, partial-overlap, integer-division]
    wrong_turn:
      traits: [writes-tensor1, writes-tensor2]
      why: >-
        With out=tensor1 the first pass overwrites an operand that the second has yet to read. TH has
        the same fault, so comparing the two would pass it. The independent reference does not.

  - implementation: addcdiv_iterator
    title: TensorIterator
    why: >-
      TensorIterator broadcasts, sorts the dims by stride, merges them and shares the work among
      threads. The kernel shrinks to a lambda on one element of each input. That is one pass, so
      nothing is overwritten before it is read. The function splits in two: a front end that knows no
      device, and a kernel in a file of its own.
    files:
      front end: ported/addc/tour/3_iterator/addcdiv.cpp
      header: ported/addc/tour/kernel.h
      cpu: ported/addc/tour/3_iterator/addcdiv_cpu.cpp
    keeps: *th

  - implementation: addcdiv_vectorized
    title: Vectorized
    why: >-
      cpu_kernel_vec takes a second lambda, on whole SIMD registers. It serves contiguous and broadcast
      rows; the first still serves tails and other strides. The two must agree, or an element's result
      depends on its place. On tensors this large, expect little gain: memory sets the pace.
    files:
      cpu: ported/addc/tour/4_vectorized/addcdiv_cpu.cpp
    keeps: *th

  - implementation: addcdiv_gpu_kernel
    title: gpu_kernel
    why: >-
      The front end is untouched: CUDA is one more lambda. gpu_kernel picks the launch, the stream and
      the index width, and loads several elements at a time where it can. It divides first, as THC did,
      while the CPU multiplies first; the spec accepts both orders. Until now CUDA stayed with THC.
      PyTorch moved each backend by itself in just this way.
    files:
      cuda: ported/addc/tour/5_gpu_kernel/addcdiv_cuda.cu
    keeps: *th

  - implementation: addcdiv_behaviour
    title: The deliberate changes of behaviour
    why: >-
      With the mechanics proved, behaviour changes in a step of its own, and each change is declared in
      op.yaml. Mixed dtypes promote. A fresh result takes its inputs' layout. An output that overlaps
      itself, or part of an input, is refused. So is integer division, where TH truncated, and died on a
      zero. Most of this comes from no longer holding TensorIterator back.
      This step also drops this project's helpers: it uses only torch's headers, and registers itself.
    standalone: true
    files:
      front end: ported/addc/tour/6_behaviour/addcdiv.cpp
    keeps: [strides-after-a-cast]

  - implementation: ported
    title: Tuned
    why: >-
      This is the shipped port, which shares its files with addcmul. pointwise() builds the iterator,
      and serves as the fake kernel for torch.compile. Loops of its own replace ATen's: they move a
      transposed operand in tiles, and need only one lambda on the CPU. It adds half and complex types,
      and derivatives.
    files:
      front end: ported/addc/addc.cpp
      header: ported/addc/addc.h
      cpu: ported/addc/addc_cpu.cpp
      cuda: ported/addc/addcdiv.cu
    excerpts:
      front end: [Tensor run_addcdiv(, const Gradients kAddcdiv]
