// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.accumulating({"cumsum", "cumsum.out", "cumsum_"}, TH_FUNCTION(cumsum),
                 {"self", th::dim("dim")});
  m.accumulating({"cumprod", "cumprod.out", "cumprod_"}, TH_FUNCTION(cumprod),
                 {"self", th::dim("dim")});
}
