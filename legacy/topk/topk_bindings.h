// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.general({"topk", "topk.values"}, TH_FUNCTION(topk),
            {th::result(0), th::result(1), "self", "k", th::dim("dim"), "largest", "sorted"});
}
