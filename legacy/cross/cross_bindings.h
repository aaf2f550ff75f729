// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.plain({"cross", "cross.out"}, TH_FUNCTION(cross), {"self", "other", {"dim", -1}});
}
