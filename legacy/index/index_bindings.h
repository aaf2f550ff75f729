// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.plain({"index_fill.int_Scalar", "index_fill.int_Scalar_out", "index_fill_.int_Scalar"},
          TH_FUNCTION(indexFill), {"self", th::dim("dim"), "index", "value"});
  m.plain({"index_fill.int_Tensor", "index_fill.int_Tensor_out", "index_fill_.int_Tensor"},
          TH_FUNCTION(indexFill), {"self", th::dim("dim"), "index", th::item("value")});
  m.plain({"index_copy", "index_copy.out", "index_copy_"}, TH_FUNCTION(indexCopy),
          {"self", th::dim("dim"), "index", "source"});
}
