// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.plain({"triu", "triu.out", "triu_"}, TH_FUNCTION(triu), {"self", "diagonal"});
  m.plain({"tril", "tril.out", "tril_"}, TH_FUNCTION(tril), {"self", "diagonal"});
}
