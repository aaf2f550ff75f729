#include "THTensorArithmetic.h"
#include "binding/THBindingCpu.h"

#include "arithmetic_bindings.h"
