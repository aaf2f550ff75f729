// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.general(
      {"nll_loss"}, TH_FLOAT_FUNCTION(nllLoss),
      {"self", "target", th::result(0), "reduction", "weight", th::result(1), "ignore_index"});
  m.general({"nll_loss_backward"}, TH_FLOAT_FUNCTION(nllLossBackward),
            {"self", "target", "grad_output", th::result(0), "reduction", "weight", "total_weight",
             "ignore_index"});
}
