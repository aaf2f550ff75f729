#include "THTensorLerp.h"
#include "binding/THBindingCpu.h"

#include "lerp_bindings.h"
