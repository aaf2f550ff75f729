# Two compiled ports, each with a bug that a real kernel had.
format: 1

ops:
  add:
    schemas:
      - add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
    dtypes: [int8]
  triu:
    schemas:
      - triu(Tensor self, SymInt diagonal=0) -> Tensor
    dtypes: [int8]

implementations:
  ported:
    runtime: aten
    sources: [ported/broken/*.cpp, ported/broken/*.cu]

surveyed_torch: {cpu: [2.0], cuda: [2.0]}  # So that today's triu, which has bugs, gets only notes.
