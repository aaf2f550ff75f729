// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.plain({"var.correction", "var.correction_out"}, TH_FLOAT_FUNCTION(varOverDims),
          {"self", "dim", th::length("dim"), {"correction", 1.0}, "keepdim"});
}
