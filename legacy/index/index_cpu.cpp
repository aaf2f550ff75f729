#include "THTensorIndex.h"
#include "binding/THBindingCpu.h"

#include "index_bindings.h"
