#include "THTensorCumulative.h"
#include "binding/THBindingCpu.h"

#include "cumulative_bindings.h"
