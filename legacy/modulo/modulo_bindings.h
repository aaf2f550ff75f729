// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.pointwise({"fmod.Scalar", "fmod.Scalar_out", "fmod_.Scalar"}, TH_FUNCTION(fmod),
              {"self", "other"});
  m.pointwise({"fmod.Tensor", "fmod.Tensor_out", "fmod_.Tensor"}, TH_FUNCTION(cfmod),
              {"self", "other"});
  m.pointwise({"remainder.Scalar", "remainder.Scalar_out", "remainder_.Scalar"},
              TH_FUNCTION(remainder), {"self", "other"});
  m.pointwise({"remainder.Tensor", "remainder.Tensor_out", "remainder_.Tensor"},
              TH_FUNCTION(cremainder), {"self", "other"});
  m.absent({"remainder.Scalar_Tensor"}, "remainder of a number by a tensor");
}
