format: 1

ops:
  var:
    schemas:
      - var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
      - var.correction_out(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False, Tensor(a!) out) -> Tensor(a!)
    dtypes: [float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

implementations:
  legacy:
    runtime: th
    sources: [legacy/variance/*.c, legacy/variance/*.cpp, legacy/variance/*.cu]
    dtypes:
      cpu: [float32, float64]
      cuda: [float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/variance/*.cpp, ported/variance/*.cu]

differences:
  - name: other-correction
    kind: intended-change
    when: [other-argument]
    legacy: [refuses]
    ported: [returns]
    reason: TH had only a flag, for a correction of 0 or 1.

benchmarks:
  - &row
    name: last dim
    example: along
    shape: {cpu: [4096, 4096], cuda: [8192, 8192]}
    args: {dim: 1}
    forms: [functional]
  - {<<: *row, name: first dim, args: {dim: 0}}
  - <<: *row
    name: by channel
    example: over_dims
    shape: {cpu: [16, 256, 64, 64], cuda: [64, 256, 64, 64]}
    args: {kept: 1}
  - <<: *row
    name: by channel, channels last
    example: over_dims
    shape: {cpu: [16, 64, 64, 256], cuda: [64, 64, 64, 256]}
    args: {kept: 3}
  - {<<: *row, name: all, example: over_dims, args: {}}
  - {<<: *row, name: "last dim, odd", shape: {cpu: [4099, 4093], cuda: [8191, 8195]}}
  - <<: *row
    name: first dim, odd
    shape: {cpu: [4099, 4093], cuda: [8191, 8195]}
    args: {dim: 0}
  - {<<: *row, name: rows of 64, shape: {cpu: [262144, 64], cuda: [1048576, 64]}}
  - {<<: *row, name: middle dim, shape: {cpu: [64, 512, 512], cuda: [64, 1024, 1024]}}
  - {<<: *row, name: a few MiB, shape: [2000, 1000]}
  - {<<: *row, name: medium, shape: [512, 512]}
  - {<<: *row, name: tiny, shape: [4, 4], dtypes: [float32]}

# Each call has over 2^31 elements, and the last over 2^32.
huge:
  - {<<: *row, name: rows, shape: [46341, 46344]}
  - {<<: *row, name: columns, shape: [46341, 46344], args: {dim: 0}}
  - {<<: *row, name: one slice, example: over_dims, shape: [4294967301], args: {}}
