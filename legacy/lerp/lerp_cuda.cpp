#include "THCTensorLerp.h"
#include "binding/THBindingCuda.h"

#include "lerp_bindings.h"
