#include "THTensorScatterGather.h"
#include "binding/THBindingCpu.h"

#include "scatter_bindings.h"
