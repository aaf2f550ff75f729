// Included once for each backend.
TH_LIBRARY_IMPL(m) {
  m.plain({"renorm", "renorm.out", "renorm_"}, TH_FLOAT_FUNCTION(renorm),
          {"self", "p", th::dim("dim"), "maxnorm"});
  m.plain({"trace", "trace.out"}, TH_FUNCTION(trace), {"self"});
}
