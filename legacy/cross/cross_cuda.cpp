#include "THCTensorCross.h"
#include "binding/THBindingCuda.h"

#include "cross_bindings.h"
