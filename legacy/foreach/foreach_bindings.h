// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.forEach({"foreach_add.Scalar", "foreach_add_.Scalar"}, TH_FUNCTION(add), {"self", "scalar"});
  m.forEach({"foreach_add.ScalarList", "foreach_add_.ScalarList"}, TH_FUNCTION(add),
            {"self", "scalars"});
  m.forEach({"foreach_add.List", "foreach_add_.List"}, TH_FUNCTION(cadd),
            {"self", "alpha", "other"});
  m.forEach({"foreach_add.Tensor", "foreach_add_.Tensor"}, TH_FUNCTION(add_scaled),
            {"self", th::item("other"), "alpha"});

  m.forEach({"foreach_sub.Scalar", "foreach_sub_.Scalar"}, TH_FUNCTION(sub), {"self", "scalar"});
  m.forEach({"foreach_sub.ScalarList", "foreach_sub_.ScalarList"}, TH_FUNCTION(sub),
            {"self", "scalars"});
  m.forEach({"foreach_sub.List", "foreach_sub_.List"}, TH_FUNCTION(csub),
            {"self", "alpha", "other"});
  m.forEach({"foreach_sub.Tensor", "foreach_sub_.Tensor"}, TH_FUNCTION(sub_scaled),
            {"self", th::item("other"), "alpha"});

  m.forEach({"foreach_mul.Scalar", "foreach_mul_.Scalar"}, TH_FUNCTION(mul), {"self", "scalar"});
  m.forEach({"foreach_mul.ScalarList", "foreach_mul_.ScalarList"}, TH_FUNCTION(mul),
            {"self", "scalars"});
  m.forEach({"foreach_mul.List", "foreach_mul_.List"}, TH_FUNCTION(cmul), {"self", "other"});
  m.forEach({"foreach_mul.Tensor", "foreach_mul_.Tensor"}, TH_FUNCTION(mul),
            {"self", th::item("other")});

  m.forEach({"foreach_div.Scalar", "foreach_div_.Scalar"}, TH_FUNCTION(div), {"self", "scalar"});
  m.forEach({"foreach_div.ScalarList", "foreach_div_.ScalarList"}, TH_FUNCTION(div),
            {"self", "scalars"});
  m.forEach({"foreach_div.List", "foreach_div_.List"}, TH_FUNCTION(cdiv), {"self", "other"});
  m.forEach({"foreach_div.Tensor", "foreach_div_.Tensor"}, TH_FUNCTION(div),
            {"self", th::item("other")});

  m.forEach({"foreach_addcmul.Scalar", "foreach_addcmul_.Scalar"}, TH_FUNCTION(addcmul),
            {"self", "value", "tensor1", "tensor2"});
  m.forEach({"foreach_addcmul.ScalarList", "foreach_addcmul_.ScalarList"}, TH_FUNCTION(addcmul),
            {"self", "scalars", "tensor1", "tensor2"});
  m.forEach({"foreach_addcmul.Tensor", "foreach_addcmul_.Tensor"}, TH_FUNCTION(addcmul),
            {"self", th::items("scalars"), "tensor1", "tensor2"});

  m.forEach({"foreach_addcdiv.Scalar", "foreach_addcdiv_.Scalar"}, TH_FUNCTION(addcdiv),
            {"self", "value", "tensor1", "tensor2"});
  m.forEach({"foreach_addcdiv.ScalarList", "foreach_addcdiv_.ScalarList"}, TH_FUNCTION(addcdiv),
            {"self", "scalars", "tensor1", "tensor2"});
  m.forEach({"foreach_addcdiv.Tensor", "foreach_addcdiv_.Tensor"}, TH_FUNCTION(addcdiv),
            {"self", th::items("scalars"), "tensor1", "tensor2"});
}
