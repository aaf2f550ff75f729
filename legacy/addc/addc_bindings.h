// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.pointwise({"addcmul", "addcmul.out", "addcmul_"}, TH_FUNCTION(addcmul),
              {"self", "value", "tensor1", "tensor2"});
  m.pointwise({"addcdiv", "addcdiv.out", "addcdiv_"}, TH_FUNCTION(addcdiv),
              {"self", "value", "tensor1", "tensor2"});
}
