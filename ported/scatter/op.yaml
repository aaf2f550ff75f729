format: 1

ops:
  gather:
    schemas:
      - gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor
      - gather.out(Tensor self, int dim, Tensor index, *, bool sparse_grad=False, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  scatter_add:
    schemas:
      - scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor
      - scatter_add_(Tensor(a!) self, int dim, Tensor index, Tensor src) -> Tensor(a!)
      - scatter_add.out(Tensor self, int dim, Tensor index, Tensor src, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

integration:
  gather: {min_elements: {cpu: 1048576}}
  scatter_add: {min_elements: {cpu: 1048576}}

implementations:
  legacy:
    runtime: th
    sources: [legacy/scatter/*.c, legacy/scatter/*.cpp, legacy/scatter/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/scatter/*.cpp, ported/scatter/*.cu]

# `shape` is the index's.
benchmarks:
  - {name: last dim, ops: [gather], example: lookup, forms: [functional],
     shape: {cpu: [2048, 8192], cuda: [8192, 8192]}, args: {dim: 1, bins: 8192}}
  - {name: rows, ops: [gather], example: lookup, forms: [functional],
     shape: {cpu: [131072, 128], cuda: [524288, 128]},
     args: {dim: 0, bins: 65536, is_expanded: True}}
  - {name: "odd rows, skewed", ops: [gather], example: lookup, forms: [functional],
     shape: {cpu: [131071, 99], cuda: [524287, 99]},
     args: {dim: 0, bins: 50257, is_expanded: True, is_skewed: True}}
  - {name: first dim, ops: [gather], example: lookup, forms: [functional],
     shape: {cpu: [4096, 4096], cuda: [8192, 8192]}, args: {dim: 0, bins: 4096}}
  - {name: a few MiB, ops: [gather], example: lookup, forms: [functional],
     shape: [2000, 1000], args: {dim: 1, bins: 1000}}
  - {name: medium, ops: [gather], example: lookup, forms: [functional],
     shape: [256, 512], args: {dim: 1, bins: 512}}
  - {name: tiny, ops: [gather], example: lookup, forms: [functional], dtypes: [float32],
     shape: [4, 4], args: {dim: 1, bins: 4}}
  - {name: last dim, ops: [scatter_add], example: terms, forms: [functional, in-place],
     shape: {cpu: [2048, 8192], cuda: [8192, 8192]}, args: {dim: 1, bins: 8192}}
  - {name: rows, ops: [scatter_add], example: terms, forms: [functional],
     shape: {cpu: [131072, 128], cuda: [524288, 128]},
     args: {dim: 0, bins: 65536, is_expanded: True}}
  - {name: few bins, ops: [scatter_add], example: terms, forms: [functional, in-place],
     shape: [16777216], args: {dim: 0, bins: 256}}
  - {name: "few bins, skewed", ops: [scatter_add], example: terms, forms: [functional],
     shape: [16777216], args: {dim: 0, bins: 256, is_skewed: True}}
  - {name: "many bins, sorted", ops: [scatter_add], example: terms, forms: [functional],
     shape: [16777216], args: {dim: 0, bins: 1000000, is_sorted: True}}
  - {name: "odd rows, skewed", ops: [scatter_add], example: terms, forms: [functional], dtypes: [float32],
     shape: {cpu: [131071, 99], cuda: [524287, 99]},
     args: {dim: 0, bins: 50257, is_expanded: True, is_skewed: True}}
  - {name: first dim, ops: [scatter_add], example: terms, forms: [functional],
     shape: {cpu: [4096, 4096], cuda: [8192, 8192]}, args: {dim: 0, bins: 4096}}
  - {name: a few MiB, ops: [scatter_add], example: terms, forms: [functional],
     shape: [2000, 1000], args: {dim: 1, bins: 1000}}
  - {name: medium, ops: [scatter_add], example: terms, forms: [functional],
     shape: [256, 512], args: {dim: 1, bins: 512}}
  - {name: tiny, ops: [scatter_add], example: terms, forms: [functional], dtypes: [float32],
     shape: [4, 4], args: {dim: 1, bins: 4}}

huge:
  - {name: over 2^32 in rows, ops: [gather], example: lookup, forms: [functional],
     shape: [65537, 65537], args: {dim: 0, bins: 40000, is_expanded: True}}
  - {name: over 2^32 in lines, ops: [gather], example: lookup_by_one_line, forms: [out],
     shape: [65537, 65537], args: {bins: 40000}}
  - {name: over 2^32 bins, ops: [gather], example: lookup_of_few, forms: [functional],
     shape: [4294967301]}
  - {name: over 2^31 in rows, ops: [scatter_add], example: terms, forms: [functional],
     shape: [46341, 46341], args: {dim: 0, bins: 100, is_expanded: True}}
  - {name: over 2^32 in lines, ops: [scatter_add], example: terms_by_one_line, forms: [out],
     shape: [65537, 65537], args: {bins: 100}}
  - {name: over 2^31 bins, ops: [scatter_add], example: terms_for_few, forms: [functional],
     shape: [2147999999]}
