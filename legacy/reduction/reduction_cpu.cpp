#include "THTensorRenorm.h"
#include "THTensorTrace.h"
#include "binding/THBindingCpu.h"

#include "reduction_bindings.h"
