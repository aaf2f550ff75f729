// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.shapedLikeFirst({"masked_fill.Scalar", "masked_fill.Scalar_out", "masked_fill_.Scalar"},
                    TH_FUNCTION(maskedFill), {"self", th::mask("mask"), "value"});
  m.shapedLikeFirst({"masked_fill.Tensor", "masked_fill.Tensor_out", "masked_fill_.Tensor"},
                    TH_FUNCTION(maskedFill), {"self", th::mask("mask"), th::item("value")});
}
