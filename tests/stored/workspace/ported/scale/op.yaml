format: 1

ops:
  scale:
    schemas:
      - aten::scale(Tensor self,Scalar factor=2)->Tensor
      - scale_( Tensor(a!) self, Scalar factor=2 ) -> Tensor(a!)
    dtypes: [fp32]
    dispatch: {cpu: ported}

implementations:
  ported:
    runtime: aten
    sources: [ported/scale/*.cpp]

benchmarks:
  - name: square
    shape: [64, 64]
    forms: [functional]
    args: {factor: 3}
