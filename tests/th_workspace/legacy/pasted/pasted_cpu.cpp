#include "binding/THBindingCpu.h"

#include "generic/THTensorPasted.c"

#include "THGenerateFloatTypes.h"

TH_LIBRARY_IMPL(m) {
  m.plain({"pick"}, TH_FLOAT_FUNCTION(pick), {"self", th::dim("dim"), th::shape("index")});
  m.plain({"blend"}, TH_FLOAT_FUNCTION(abs), {"self", "other"});
}
