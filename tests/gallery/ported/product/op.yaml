# mul of two tensors, for kernels that have no overload for a number.
format: 1

ops:
  mul:
    schemas:
      - mul.Tensor(Tensor self, Tensor other) -> Tensor
      - mul_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)
      - mul.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)
    dtypes: [int8, int64, float16, float32, float64, complex64]
