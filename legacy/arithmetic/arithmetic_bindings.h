// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.pointwise({"add.Tensor", "add.out", "add_.Tensor"}, TH_FUNCTION(cadd),
              {"self", "alpha", "other"});
  m.pointwise({"add.Scalar", "add.Scalar_out", "add_.Scalar"}, TH_FUNCTION(add_scaled),
              {"self", "other", "alpha"});
  m.pointwise({"mul.Tensor", "mul.out", "mul_.Tensor"}, TH_FUNCTION(cmul), {"self", "other"});
  m.pointwise({"mul.Scalar", "mul.Scalar_out", "mul_.Scalar"}, TH_FUNCTION(mul), {"self", "other"});
  m.pointwise({"muladd", "muladd.out", "muladd_"}, TH_FUNCTION(muladd), {"self", "other", "c"});
}
