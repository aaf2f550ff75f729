// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.pointwise({"lerp.Scalar", "lerp.Scalar_out", "lerp_.Scalar"}, TH_FLOAT_FUNCTION(lerp),
              {"self", "end", "weight"});
  m.absent({"lerp.Tensor", "lerp.Tensor_out", "lerp_.Tensor"}, "lerp with a tensor of weights");
}
