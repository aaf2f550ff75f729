format: 1

ops:
  topk:
    schemas:
      - topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True) -> (Tensor values, Tensor indices)
      - topk.values(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)
    dtypes: [uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64]
    dispatch: {cpu: ported, cuda: ported}

integration:
  # For a larger k, sorting the results can take longer than all of the built-in.
  topk: {at_most: {cuda: {k: 2048}}}

implementations:
  legacy:
    runtime: th
    sources: [legacy/topk/*.c, legacy/topk/*.cpp, legacy/topk/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/topk/*.cpp, ported/topk/*.cu]

differences:
  - name: nan-order
    kind: legacy-bug
    when: [nan-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: >-
      Every comparison with a NaN is false, which misleads TH's quickselect. THC goes by the bits,
      and takes a NaN with a sign for the smallest. In ATen any NaN is larger than every number.

benchmarks:
  - {name: 50 of long rows, example: scores, forms: [functional], args: {k: 50},
     shape: {cpu: [64, 131072], cuda: [256, 131072]}}
  - {name: 8 of short rows, example: scores, forms: [functional], args: {k: 8},
     shape: {cpu: [32768, 256], cuda: [262144, 256]}}
  - {name: 1000 of a vector, example: scores, forms: [functional], args: {k: 1000},
     shape: {cpu: [16777216], cuda: [67108864]}}
  - {name: 16 of columns, example: scores, forms: [functional], args: {k: 16, dim: 0},
     shape: {cpu: [4096, 4096], cuda: [8192, 8192]}}
  - {name: 5 of odd rows, example: scores, forms: [functional], args: {k: 5},
     shape: {cpu: [255, 50257], cuda: [1023, 50257]}}
  - {name: 50 of sorted rows, example: rising, forms: [functional], args: {k: 50},
     shape: {cpu: [32, 131072], cuda: [256, 131072]}}
  - {name: 1024 of 4096, example: scores, forms: [functional], args: {k: 1024},
     shape: {cpu: [1024, 4096], cuda: [8192, 4096]}}
  - {name: 100000 of a vector, example: scores, forms: [functional], args: {k: 100000},
     shape: {cpu: [8388608], cuda: [67108864]}}
  - {name: vocabulary, example: scores, forms: [functional], args: {k: 50}, shape: [16, 128256]}
  - {name: medium, example: scores, forms: [functional], args: {k: 10}, shape: [256, 1000]}
  - {name: tiny, example: scores, forms: [functional], args: {k: 2}, shape: [4, 4], dtypes: [float32]}

huge:
  - {name: over 2^32 in a slice, example: spiked, forms: [functional], args: {k: 100}, shape: [4294967301]}
  - {name: over 2^32 in rows, example: spiked, forms: [out], args: {k: 3}, shape: [65537, 65537]}
  - {name: over 2^31 in columns, example: spiked, forms: [functional], args: {k: 3, dim: 0},
     shape: [46341, 46352]}
