format: 1

ops:
  masked_fill:
    schemas:
      - masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor
      - masked_fill_.Scalar(Tensor(a!) self, Tensor mask, Scalar value) -> Tensor(a!)
      - masked_fill.Scalar_out(Tensor self, Tensor mask, Scalar value, *, Tensor(a!) out) -> Tensor(a!)
      - masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor
      - masked_fill_.Tensor(Tensor(a!) self, Tensor mask, Tensor value) -> Tensor(a!)
      - masked_fill.Tensor_out(Tensor self, Tensor mask, Tensor value, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

implementations:
  legacy:
    runtime: th
    sources: [legacy/masked/*.c, legacy/masked/*.cpp, legacy/masked/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/masked/*.cpp, ported/masked/*.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:
  - name: self-grows
    kind: intended-change
    when: [self-grows]
    legacy: [refuses]
    ported: [returns]
    reason: TH broadcast the mask to self, and never self to the mask.
  - name: expanded-output
    kind: intended-change
    when: [expanded-output]
    legacy: [wrong-values, accepts]
    ported: [raises]
    reason: TH did not check for an output that overlaps itself.
  - name: lost-fill
    kind: legacy-bug
    devices: [cuda]
    forms: [in-place]
    when: [expanded-output]
    legacy: [wrong-values]
    ported: [returns]
    intermittent: true
    reason: >-
      THC fills a contiguous copy of an expanded tensor and copies it back, where a kept repeat
      races with a filled one.
  - name: builtin-lost-fill
    kind: builtin-bug
    devices: [cuda]
    forms: [in-place]
    when: [expanded-output]
    builtin: [wrong-values]
    ported: [returns]
    intermittent: true
    reason: On CUDA, ATen writes back the elements that it keeps, over a repeat that it fills.
  - name: out-overlaps-self
    kind: legacy-bug
    devices: [cpu]
    forms: [out]
    when: [partial-overlap, writes-self]
    legacy: [wrong-values]
    ported: [returns]
    reason: TH's copy of self to out overwrites what it has yet to read. The port reads a copy.
  - name: out-overlaps-self-race
    kind: undefined
    devices: [cuda]
    forms: [out]
    when: [partial-overlap, writes-self]
    legacy: [wrong-values]
    ported: [returns]
    intermittent: true
    reason: On a GPU the same overlap is a race between THC's threads.

benchmarks:
  - name: contiguous
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [out, functional, in-place]
  - name: odd
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
  - name: row mask
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [functional, in-place]
    layouts: {mask: row}
  - name: row mask, odd
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    forms: [functional]
    layouts: {mask: row}
  - name: column mask
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [functional, in-place]
    layouts: {mask: column}
  - name: one mask for all heads
    shape: {cpu: [4, 16, 512, 512], cuda: [4, 16, 1024, 1024]}
    shapes: {mask: {cpu: [4, 1, 512, 512], cuda: [4, 1, 1024, 1024]}}
    forms: [functional, in-place]
  - name: transposed mask
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [functional, in-place]
    layouts: {mask: transposed}
  - name: transposed mask, odd
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    forms: [functional]
    layouts: {mask: transposed}
  - name: transposed
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    forms: [functional]
    layouts: {self: transposed}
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
