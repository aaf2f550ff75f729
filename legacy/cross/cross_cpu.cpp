#include "THTensorCross.h"
#include "binding/THBindingCpu.h"

#include "cross_bindings.h"
