#include "THTensorVar.h"
#include "binding/THBindingCpu.h"

#include "variance_bindings.h"
