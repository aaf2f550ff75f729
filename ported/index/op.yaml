format: 1

ops:
  index_fill:
    schemas:
      - index_fill.int_Scalar(Tensor self, int dim, Tensor index, Scalar value) -> Tensor
      - index_fill_.int_Scalar(Tensor(a!) self, int dim, Tensor index, Scalar value) -> Tensor(a!)
      - index_fill.int_Scalar_out(Tensor self, int dim, Tensor index, Scalar value, *, Tensor(a!) out) -> Tensor(a!)
      - index_fill.int_Tensor(Tensor self, int dim, Tensor index, Tensor value) -> Tensor
      - index_fill_.int_Tensor(Tensor(a!) self, int dim, Tensor index, Tensor value) -> Tensor(a!)
      - index_fill.int_Tensor_out(Tensor self, int dim, Tensor index, Tensor value, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  index_copy:
    schemas:
      - index_copy(Tensor self, int dim, Tensor index, Tensor source) -> Tensor
      - index_copy_(Tensor(a!) self, int dim, Tensor index, Tensor source) -> Tensor(a!)
      - index_copy.out(Tensor self, int dim, Tensor index, Tensor source, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

implementations:
  legacy:
    runtime: th
    sources: [legacy/index/*.c, legacy/index/*.cpp, legacy/index/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/index/*.cpp, ported/index/*.cu,
              ported/masked/operands.cpp, ported/masked/fill_cpu.cpp, ported/masked/fill.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:
  - name: result-strides
    kind: intended-change
    ops: [index_fill]
    forms: [functional]
    when: [strided-input]
    legacy: [other-strides]
    ported: [returns]
    reason: TH's results were contiguous. ATen's index_fill keeps the layout of self.
  - name: negative-indices
    kind: intended-change
    ops: [index_fill]
    when: [negative-indices]
    legacy: [refuses, writes-then-refuses, crash]
    ported: [returns]
    reason: TH raised at a negative index, and THC asserted. ATen counts it from the end.
  - name: late-range-check
    kind: legacy-bug
    devices: [cpu]
    forms: [in-place, out]
    when: [invalid]
    legacy: [writes-then-refuses]
    ported: [raises]
    reason: TH checks each index as it comes to it, after copying self and writing earlier slices.
  - name: builtin-late-range-check
    kind: intended-change
    devices: [cpu]
    forms: [in-place, out]
    when: [invalid]
    builtin: [writes-then-refuses]
    ported: [raises]
    reason: So does ATen. The port checks every index first.
  - name: empty-slices
    kind: intended-change
    devices: [cpu]
    when: [empty-slices]
    legacy: [refuses]
    ported: [returns]
    reason: TH checks the indices even when the slices are empty. ATen does not.
  - name: builtin-no-slices
    kind: builtin-bug
    devices: [cpu]
    when: [no-slices]
    builtin: [other-error]
    ported: [raises]
    reason: >-
      Along a dim of size 0, ATen fails to make a view of self before it looks at an index, and so
      raises RuntimeError. The port raises IndexError, as for any index out of range.
  - name: expanded-output
    kind: intended-change
    when: [expanded-output]
    legacy: [wrong-values, accepts]
    ported: [raises]
    reason: TH did not check for an output that overlaps itself.
  - name: overlap-checks
    kind: intended-change
    when: [aliased]
    legacy: [wrong-values, accepts, writes-then-refuses, crash]
    ported: [raises]
    reason: >-
      TH did not check for an output that overlaps an input, and read what it had written. If that
      is then an index out of range, TH raises and THC asserts.
  - name: fill-out-overlaps-index
    kind: legacy-bug
    ops: [index_fill]
    forms: [out]
    when: [writes-index]
    legacy: [wrong-values, refuses, writes-then-refuses, crash]
    ported: [returns]
    reason: TH first copies self to out, which overwrites the index. The port reads a copy.
  - name: hidden-index-overlap
    kind: undefined
    devices: [cuda]
    when: [writes-index, partial-overlap]
    legacy: [crash]
    ported: [returns]
    intermittent: true
    reason: Where the views have gaps, THC's threads race to read indices that others overwrite.
  - name: builtin-hidden-index-overlap
    kind: undefined
    ops: [index_copy]
    devices: [cuda]
    when: [writes-index, partial-overlap]
    builtin: [crash]
    ported: [returns]
    intermittent: true
    reason: So do ATen's, whose overlap check gives up on such views. The port reads a copy.
  - name: fill-out-overlaps-self
    kind: legacy-bug
    ops: [index_fill]
    devices: [cpu]
    forms: [out]
    when: [partial-overlap, writes-self]
    legacy: [wrong-values]
    ported: [returns]
    reason: TH's copy of self to out overwrites what it has yet to read. The port reads a copy.
  - name: fill-out-overlaps-self-race
    kind: undefined
    ops: [index_fill]
    devices: [cuda]
    forms: [out]
    when: [partial-overlap, writes-self]
    legacy: [wrong-values]
    ported: [returns]
    intermittent: true
    reason: On a GPU the same overlap is a race between THC's threads.

# Half of the slices are named, in a scattered order. index_fill ignores the shape of `source`.
benchmarks:
  - name: rows
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    shapes: {index: {cpu: [2048], cuda: [4096]}, source: {cpu: [2048, 4096], cuda: [4096, 8192]}}
    args: {dim: 0}
    forms: [in-place, functional, out]
  - name: rows, odd
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    shapes: {index: {cpu: [2049], cuda: [4095]}, source: {cpu: [2049, 4093], cuda: [4095, 8195]}}
    args: {dim: 0}
    forms: [in-place, functional]
  - name: short rows
    shape: {cpu: [131072, 128], cuda: [524288, 128]}
    shapes: {index: {cpu: [65536], cuda: [262144]}, source: {cpu: [65536, 128], cuda: [262144, 128]}}
    args: {dim: 0}
    forms: [in-place, functional]
  - name: middle dim
    shape: {cpu: [64, 512, 512], cuda: [256, 512, 512]}
    shapes: {index: [256], source: {cpu: [64, 256, 512], cuda: [256, 256, 512]}}
    args: {dim: 1}
    forms: [in-place, functional]
  - name: columns
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    shapes: {index: {cpu: [2048], cuda: [4096]}, source: {cpu: [4096, 2048], cuda: [8192, 4096]}}
    args: {dim: 1}
    forms: [in-place, functional]
  - name: columns, odd
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    shapes: {index: {cpu: [2047], cuda: [4097]}, source: {cpu: [4099, 2047], cuda: [8191, 4097]}}
    args: {dim: 1}
    forms: [functional]
  - name: a few MiB
    shape: [2000, 1000]
    shapes: {index: [1000], source: [1000, 1000]}
    args: {dim: 0}
    forms: [functional, in-place]
  - name: medium
    shape: [512, 512]
    shapes: {index: [256], source: [256, 512]}
    args: {dim: 0}
    forms: [functional, in-place]
  - name: tiny
    shape: [4, 4]
    shapes: {index: [2], source: [2, 4]}
    args: {dim: 0}
    forms: [functional, in-place]
    dtypes: [float32]
