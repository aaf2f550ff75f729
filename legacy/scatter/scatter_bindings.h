// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.plain({"gather", "gather.out"}, TH_FUNCTION(gather), {"self", th::dim("dim"), "index"});
  m.plain({"scatter_add", "scatter_add.out", "scatter_add_"}, TH_FUNCTION(scatterAdd),
          {"self", th::dim("dim"), "index", "src"});
}
